#include "plugin.h"

#include <ctype.h>
#include <string.h>

/* A MIG instance has no energy of its own, so it stands for its GPU. */
static void translate_mig(char entry[IDENTITY_SIZE])
{
    static const char MIG[] = "MIG-", OLD_MIG[] = "MIG-GPU-"; /* MIG-GPU-uuid/gi/ci */
    nvml_device instance, gpu;
    if (strncmp(entry, OLD_MIG, strlen(OLD_MIG)) == 0) {
        entry[strcspn(entry, "/")] = '\0';
        memmove(entry, entry + strlen(MIG), strlen(entry) - strlen(MIG) + 1);
    } else if (strncmp(entry, MIG, strlen(MIG)) == 0 &&
               nvml.handle_by_uuid(entry, &instance) == NVML_SUCCESS &&
               nvml.mig_parent(instance, &gpu) == NVML_SUCCESS) {
        nvml.uuid(gpu, entry, IDENTITY_SIZE);
    }
}

static bool has_mixed_models(unsigned count)
{
    char first[IDENTITY_SIZE] = "", model[IDENTITY_SIZE];
    for (unsigned index = 0; index < count; index++) {
        nvml_device device;
        if (nvml.handle(index, &device) || nvml.name(device, model, sizeof model))
            continue;
        if (first[0] && strcmp(first, model) != 0)
            return true;
        memcpy(first, model, sizeof first);
    }
    return false;
}

/* NVML numbers by PCI bus. CUDA puts the fastest first, by a rule that it does not publish. */
static void warn_of_other_order(unsigned count)
{
    char order[VARIABLE_SIZE];
    if (visible_variable("CUDA_DEVICE_ORDER", order) && strcmp(order, "PCI_BUS_ID") == 0)
        return;
    if (has_mixed_models(count))
        catalog_warn("the GPUs are of several models, so the numbers in CUDA_VISIBLE_DEVICES may "
                     "mean others than nvidia-smi's, which the total follows; set "
                     "CUDA_DEVICE_ORDER=PCI_BUS_ID, or name them by UUID");
}

void usable_gpus_find(struct gpu_list *list, unsigned count)
{
    for (list->count = 0; list->count < count && list->count < MOST_GPUS; list->count++) {
        struct listed_gpu *gpu = &list->items[list->count];
        *gpu = (struct listed_gpu){.key = list->count};
        nvml_device device;
        if (nvml.handle(gpu->key, &device) == NVML_SUCCESS)
            nvml.uuid(device, gpu->uuid, sizeof gpu->uuid);
    }
    char text[VARIABLE_SIZE];
    if (!visible_variable("CUDA_VISIBLE_DEVICES", text))
        return;
    visible_filter(list, text, translate_mig);
    if (isdigit((unsigned char)text[0]) && list->count < count)
        warn_of_other_order(count);
}
