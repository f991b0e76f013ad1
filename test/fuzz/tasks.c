/* The input is a process or a thread in a trace. What is read must be written and read back alike.
 */
#include <stdlib.h>
#include <string.h>

#include "base/stored_json.h"
#include "model/task.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *rewrite(const char *text, bool is_thread)
{
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    struct task_process process = task_process_decode(object, 0);
    struct task_thread thread = task_thread_decode(object, 0);
    if (process.end < process.start || thread.seen < thread.start || process.cpu_ns < 0)
        abort();
    char *written;
    size_t size;
    struct json_writer json = {.stream = xopen_memstream(&written, &size)};
    if (is_thread)
        task_thread_encode(&json, &thread);
    else
        task_process_encode(&json, &process);
    fclose(json.stream);
    return written;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    for (int is_thread = 0; is_thread < 2; is_thread++) {
        AUTO_FREE char *once = rewrite(text, is_thread);
        AUTO_FREE char *twice = rewrite(once, is_thread);
        if (strcmp(once, twice) != 0)
            abort();
    }
    return 0;
}
