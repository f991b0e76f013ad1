#include <stdlib.h>
#include <string.h>

#include "campaign/plan.h"
#include "cli/campaigns.h"

static struct campaigns_options options;

static char *folder_named_after(const char *file)
{
    const char *name = basename(file), *dot = strrchr(name, '.');
    return xasprintf("%.*s-results", (int)(dot && dot > name ? dot - name : (long)strlen(name)),
                     name);
}

static int campaign_main(int count, char **operands)
{
    if (count != 1)
        return command_misused(&campaign_command, "name one campaign file");

    CLEANUP(plan_free) struct plan plan = plan_new();
    AUTO_FREE char *output = NULL;
    if (plan_file_read(operands[0], &plan, &output))
        return command_fail(EXIT_USAGE);
    if (!output)
        output = folder_named_after(operands[0]);
    if (!options.output)
        options.output = output;
    return campaigns_run(&plan, &options);
}

const struct command campaign_command = {
    .name = "campaign",
    .summary = "compare commands over a matrix of parameters, from a YAML file",
    .usage = "[OPTIONS] FILE.yaml",
    .options = (const struct command_option[]){CAMPAIGNS_OPTIONS(options), {0}},
    .examples = "printf 'command: xz -T{threads} -c data\\nparameters: {threads: [1, 2, 4]}\\n' "
                ">xz.yaml\n"
                "metrihost campaign --dry-run xz.yaml\n"
                "metrihost campaign xz.yaml",
    .main = campaign_main,
};
