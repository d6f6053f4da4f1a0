#include "collect/gpu/drm.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/gpu/drm_clients.h"

#define AMD 0x1002
#define INTEL 0x8086
#define SENSORS_MAX 16
/* So many first samples each look for clients, or a short job's would never be found. */
#define EAGER_SAMPLES 10

struct card {
    char *device, *hwmon; /* Folders; the second may be NULL. */
    int core_sensor, memory_sensor;
    struct jm_gpu gpu;
};

struct jm_drm {
    const char *root;
    struct card *cards;
    size_t count, sample_count;
    struct jm_drm_clients clients;
};

/* Calls `visit` with the folder of each, until that returns true. */
static bool each_card(const char *root,
                      bool (*visit)(void *context, const char *device, int number, double vendor),
                      void *context)
{
    char path[PATH_MAX], *end;
    DIR *list = jm_path(path, sizeof path, "%s/sys/class/drm", root) == 0 ? opendir(path) : NULL;
    bool stopped = false;
    for (const struct dirent *entry; list && !stopped && (entry = readdir(list));) {
        long number =
            jm_starts_with(entry->d_name, "card") ? strtol(entry->d_name + 4, &end, 10) : -1;
        if (number < 0 || *end ||
            jm_path(path, sizeof path, "%s/sys/class/drm/%s/device", root, entry->d_name) < 0)
            continue;
        double vendor = jm_drm_number(path, "vendor");
        stopped = (vendor == AMD || vendor == INTEL) && visit(context, path, (int)number, vendor);
    }
    if (list)
        closedir(list);
    return stopped;
}

static bool any(void *context, const char *device, int number, double vendor)
{
    (void)context, (void)device, (void)number, (void)vendor;
    return true;
}

bool jm_drm_is_present(const char *root)
{
    return each_card(root, any, NULL);
}

static bool read_line(const char *dir, const char *name, char *text, size_t size)
{
    if (jm_read_text(dir, name, text, size, NULL) <= 0)
        *text = '\0';
    text[strcspn(text, "\n")] = '\0';
    return *text;
}

static void read_identity(const char *device, struct jm_gpu *gpu)
{
    static const char slot_key[] = "PCI_SLOT_NAME=";
    const char *maker = gpu->vendor == JM_GPU_AMD ? "AMD" : "Intel";
    char text[1024], word[64];
    const char *slot =
        jm_read_text(device, "uevent", text, sizeof text, NULL) > 0 ? strstr(text, slot_key) : NULL;
    if (slot)
        snprintf(gpu->pci, sizeof gpu->pci, "%.*s", (int)strcspn(slot + strlen(slot_key), "\n"),
                 slot + strlen(slot_key));
    /* As ROCm spells it. */
    if (read_line(device, "unique_id", word, sizeof word))
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%s", word);
    else if (slot)
        snprintf(gpu->uuid, sizeof gpu->uuid, "%s-%s", maker, gpu->pci);
    else
        snprintf(gpu->uuid, sizeof gpu->uuid, "%s-card%d", maker, gpu->index);
    if (!read_line(device, "product_name", gpu->name, sizeof gpu->name))
        snprintf(gpu->name, sizeof gpu->name, "%s GPU%s%s", maker,
                 read_line(device, "device", word, sizeof word) ? " " : "", word);
}

static void find_sensors(struct card *card)
{
    char pattern[PATH_MAX], name[32], label[32];
    glob_t folders = {0};
    if (jm_path(pattern, sizeof pattern, "%s/hwmon/hwmon*", card->device) == 0 &&
        glob(pattern, 0, NULL, &folders) == 0)
        card->hwmon = strdup(folders.gl_pathv[0]);
    globfree(&folders);
    card->core_sensor = 1;
    for (int i = 1; card->hwmon && i <= SENSORS_MAX; i++) {
        snprintf(name, sizeof name, "temp%d_label", i);
        read_line(card->hwmon, name, label, sizeof label);
        if (strcmp(label, "junction") == 0 || strcmp(label, "pkg") == 0)
            card->core_sensor = i;
        else if (strcmp(label, "mem") == 0 || strcmp(label, "vram") == 0)
            card->memory_sensor = i;
    }
}

static bool add_card(void *context, const char *device, int number, double vendor)
{
    struct jm_drm *drm = context;
    for (size_t i = 0; i < drm->count; i++)
        if (drm->cards[i].gpu.index == number)
            return false;
    struct card card = {.device = strdup(device)},
                *added = card.device ? JM_ARRAY_PUSH(drm->cards, drm->count) : NULL;
    if (!added) {
        free(card.device);
        return true;
    }
    jm_gpu_clear(&card.gpu, vendor == AMD ? JM_GPU_AMD : JM_GPU_INTEL);
    card.gpu.index = number;
    read_identity(device, &card.gpu);
    find_sensors(&card);
    for (; added > drm->cards && added[-1].gpu.index > number; added--)
        *added = added[-1];
    *added = card;
    return false;
}

struct jm_drm *jm_drm_create(const char *root)
{
    struct jm_drm *drm = calloc(1, sizeof *drm);
    if (drm)
        drm->root = root;
    return drm;
}

static double either(const char *dir, const char *first, const char *second)
{
    double value = jm_drm_number(dir, first);
    return isnan(value) ? jm_drm_number(dir, second) : value;
}

static double temperature(const char *hwmon, int sensor)
{
    char name[32];
    snprintf(name, sizeof name, "temp%d_input", sensor);
    return sensor ? jm_drm_number(hwmon, name) / 1000 : NAN;
}

static void read_card(const struct card *card, struct jm_gpu *gpu)
{
    const char *device = card->device, *hwmon = card->hwmon;
    double *values = gpu->values;
    char state[32];
    gpu->lost = access(device, F_OK) < 0 && errno == ENOENT;
    /* Reading would wake it, and keep it awake. */
    if (gpu->lost || (read_line(device, "power/runtime_status", state, sizeof state) &&
                      strcmp(state, "suspended") == 0))
        return;
    gpu->lists_processes = true;
    values[JM_GPU_UTILIZATION] = jm_drm_number(device, "gpu_busy_percent") / 100;
    values[JM_GPU_MEMORY_BUSY] = jm_drm_number(device, "mem_busy_percent") / 100;
    values[JM_GPU_MEMORY_TOTAL] = jm_drm_number(device, "mem_info_vram_total");
    values[JM_GPU_MEMORY_USED] = jm_drm_number(device, "mem_info_vram_used");
    values[JM_GPU_PCIE_REPLAYS] = jm_drm_number(device, "pcie_replay_count");
    if (!hwmon)
        return;
    double limit = either(hwmon, "power1_cap", "power1_max");
    values[JM_GPU_POWER_LIMIT] = limit > 0 ? limit / 1e6 : NAN;
    values[JM_GPU_POWER] = either(hwmon, "power1_average", "power1_input") / 1e6;
    values[JM_GPU_ENERGY] = either(hwmon, "energy1_input", "energy2_input") / 1e6;
    values[JM_GPU_CLOCK] = jm_drm_number(hwmon, "freq1_input");
    values[JM_GPU_MEMORY_CLOCK] = jm_drm_number(hwmon, "freq2_input");
    values[JM_GPU_TEMPERATURE] = temperature(hwmon, card->core_sensor);
    values[JM_GPU_MEMORY_TEMPERATURE] = temperature(hwmon, card->memory_sensor);
}

/* Intel's drivers tell only of each client, so the GPU's use is theirs together. */
static void add_up_clients(struct jm_gpu_sample *sample, size_t place)
{
    double sum = NAN;
    for (size_t i = 0; i < sample->head.process_count; i++)
        if (sample->processes[i].gpu == place && !isnan(sample->processes[i].utilization))
            sum = fmin(fmax(sum, 0) + sample->processes[i].utilization, 1);
    sample->gpus[place].values[JM_GPU_UTILIZATION] = sum;
}

void jm_drm_read(struct jm_drm *drm, bool slow, struct jm_gpu_sample *sample)
{
    size_t first = sample->head.gpu_count;
    if (slow)
        each_card(drm->root, add_card, drm);
    if (drm->count == 0)
        return;
    for (size_t i = 0; i < drm->count && sample->head.gpu_count < JM_GPUS_MAX; i++) {
        struct jm_gpu *gpu = &sample->gpus[sample->head.gpu_count++];
        *gpu = drm->cards[i].gpu;
        read_card(&drm->cards[i], gpu);
    }
    if (drm->sample_count++ < EAGER_SAMPLES || slow)
        jm_drm_clients_find(&drm->clients, drm->root);
    jm_drm_clients_read(&drm->clients, drm->root, first, sample);
    for (size_t i = first; i < sample->head.gpu_count; i++)
        if (sample->gpus[i].vendor == JM_GPU_INTEL)
            add_up_clients(sample, i);
}
