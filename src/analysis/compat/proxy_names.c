#include "analysis/compat/proxy_names.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "analysis/io.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "segment/name.h"

#define NODE "jobmeter_node_"
#define FUNCTION_LABEL "{function=\""

enum labelling {
    KEPT,
    SUMMED,
    FUNCTION, /* The name ends with the MPI function, in lower case. */
    SYSCALL,  /* The name ends with the system call. */
    INTERFACE,
    FILE_SYSTEM,
    COMPONENT,
};

static const struct {
    const char *ours, *theirs;
} renamed_labels[] = {
    [INTERFACE] = {"device", "interface"},
    [FILE_SYSTEM] = {"type", "fs"},
    [COMPONENT] = {"sensor", "component"},
};

struct rule {
    const char *name;
    const char *sources[JM_PROXY_SOURCES];
    enum labelling labelling;
    enum jm_proxy_operation operation;
    bool of_rates;
    const char *help; /* NULL for that of the whole. */
};

#define SAME(theirs, ours, labels)                         \
    {                                                      \
        theirs, {ours}, labels, JM_PROXY_SAME, false, NULL \
    }
#define MADE(theirs, whole, part, labels, operation, help)              \
    {                                                                   \
        theirs, {NODE whole, NODE part}, labels, operation, false, help \
    }
#define TRAFFIC(total, rate, ours, help)                                         \
    SAME("proxy_network_" total, NODE ours, INTERFACE),                          \
    {                                                                            \
        "proxy_network_" rate, {NODE ours}, INTERFACE, JM_PROXY_SAME, true, help \
    }
#define CPU_SECONDS NODE "cpu_seconds_total"

static const struct rule rules[] = {
    SAME("mpi___hits___", "jobmeter_mpi_calls_total", FUNCTION),
    SAME("mpi___time___", "jobmeter_mpi_seconds_total", FUNCTION),
    SAME("mpi___size___", "jobmeter_mpi_bytes_total", FUNCTION),
    SAME("total___mpi___hits___total", "jobmeter_mpi_calls_total", SUMMED),
    SAME("total___mpi___time___total", "jobmeter_mpi_seconds_total", SUMMED),
    SAME("total___mpi___size_total", "jobmeter_mpi_bytes_total", SUMMED),
    SAME("strace___hits___", JM_SERIES_IO_SYSCALLS, SYSCALL),
    SAME("strace___time___", JM_SERIES_IO_SYSCALL_SECONDS, SYSCALL),
    SAME("strace___size___", JM_SERIES_IO_SYSCALL_BYTES, SYSCALL),
    SAME("total___strace___size___read", "jobmeter_read_bytes_total", KEPT),
    SAME("total___strace___size___write", "jobmeter_written_bytes_total", KEPT),

    SAME("proxy_disk_size_bytes", NODE "filesystem_size_bytes", FILE_SYSTEM),
    SAME("proxy_disk_free_size_bytes", NODE "filesystem_available_bytes", FILE_SYSTEM),
    MADE("proxy_disk_used_size_bytes", "filesystem_size_bytes", "filesystem_available_bytes",
         FILE_SYSTEM, JM_PROXY_REST, "Space that users cannot have"),
    MADE("proxy_disk_usage_percent", "filesystem_size_bytes", "filesystem_available_bytes",
         FILE_SYSTEM, JM_PROXY_REST_PERCENT, "Share of the space that users cannot have"),
    TRAFFIC("receive_bytes_total", "receive_bandwidth_bytes", "network_received_bytes_total",
            "Bytes received per second"),
    TRAFFIC("transmit_bytes_total", "transmit_bandwidth_bytes", "network_sent_bytes_total",
            "Bytes sent per second"),
    TRAFFIC("receive_packets_total", "receive_packet_rate", "network_received_packets_total",
            "Packets received per second"),
    TRAFFIC("transmit_packets_total", "transmit_packet_rate", "network_sent_packets_total",
            "Packets sent per second"),
    SAME("proxy_component_temperature_celcius", NODE "temperature_celsius", COMPONENT),
    SAME("proxy_memory_total_bytes", NODE "memory_size_bytes", KEPT),
    MADE("proxy_memory_used_bytes", "memory_size_bytes", "memory_available_bytes", KEPT,
         JM_PROXY_REST, "Memory that is not available"),
    MADE("proxy_memory_used_percent", "memory_size_bytes", "memory_available_bytes", KEPT,
         JM_PROXY_REST_PERCENT, "Share of memory that is not available"),
    SAME("proxy_swap_total_bytes", NODE "swap_size_bytes", KEPT),
    SAME("proxy_swap_used_bytes", NODE "swap_used_bytes", KEPT),
    MADE("proxy_memory_swap_used_percent", "swap_size_bytes", "swap_used_bytes", KEPT,
         JM_PROXY_PERCENT, "Share of swap space in use"),
    {"proxy_cpu_total", {CPU_SECONDS}, SUMMED, JM_PROXY_ROUNDED, true, "CPUs of the node"},
    {"proxy_cpu_load_average_percent",
     {CPU_SECONDS, CPU_SECONDS "{mode=\"idle\"}", CPU_SECONDS "{mode=\"iowait\"}"},
     SUMMED,
     JM_PROXY_REST_PERCENT,
     true,
     "Share of all CPUs' time in which they were busy"},
};

static bool is_of_node(const struct rule *rule)
{
    return jm_starts_with(rule->sources[0], NODE);
}

static bool is_renaming(const struct rule *rule)
{
    return rule->operation == JM_PROXY_SAME && !rule->of_rates && rule->labelling != SUMMED;
}

/* What follows the family's name: labels or "". NULL if `key` is of another family. */
static const char *labels_of(const char *key, const char *family)
{
    if (!jm_starts_with(key, family))
        return NULL;
    key += strlen(family);
    return !*key || *key == '{' ? key : NULL;
}

static const char *find_label(const char *labels, const char *name)
{
    bool quoted = false;
    for (const char *at = labels; *at; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (*at == '{' || *at == ',') && jm_starts_with(at + 1, name) &&
                 at[1 + strlen(name)] == '=')
            return at + 1;
    }
    return NULL;
}

/* Writes a key, with the label `from`, if that is not NULL, called `to`. */
static bool relabel(char *out, const char *family, const char *labels, const char *from,
                    const char *to)
{
    char key[JM_PROXY_NAME_SIZE];
    const char *at = from ? find_label(labels, from) : NULL;
    if (!at)
        return jm_path(out, JM_PROXY_NAME_SIZE, "%s%s", family, labels) == 0;
    return jm_path(key, sizeof key, "%s%.*s%s%s", family, (int)(at - labels), labels, to,
                   at + strlen(from)) == 0 &&
           jm_series_name_canonical(key, out, JM_PROXY_NAME_SIZE, NULL) == 0;
}

static bool name_function(const struct rule *rule, const char *labels, char *name)
{
    if (!jm_starts_with(labels, FUNCTION_LABEL))
        return false;
    const char *function = labels + strlen(FUNCTION_LABEL);
    size_t length = strcspn(function, "\"");
    if (strcmp(function + length, "\"}") != 0 ||
        jm_path(name, JM_PROXY_NAME_SIZE, "%s%.*s", rule->name, (int)length, function) < 0)
        return false;
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return true;
}

/* The name that the rule gives to what it makes of `key`, if it makes anything. */
static bool name_by(const struct rule *rule, const char *key, char *name)
{
    const char *labels = labels_of(key, rule->sources[0]);
    if (!labels)
        return false;
    if (rule->labelling == FUNCTION || rule->labelling == SYSCALL)
        return name_function(rule, labels, name);
    return relabel(name, rule->name, rule->labelling == SUMMED ? "" : labels,
                   renamed_labels[rule->labelling].ours, renamed_labels[rule->labelling].theirs);
}

static bool find_function(const struct rule *rule, const char *name, char *key)
{
    if (!jm_starts_with(name, rule->name) || !jm_starts_with(name + strlen(rule->name), "mpi_"))
        return false;
    const char *word = name + strlen(rule->name) + strlen("mpi_");
    return *word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
           jm_path(key, JM_PROXY_NAME_SIZE, "%s" FUNCTION_LABEL "MPI_%c%s\"}", rule->sources[0],
                   toupper((unsigned char)*word), word + 1) == 0;
}

static bool find_syscall(const struct rule *rule, const char *name, char *key)
{
    if (!jm_starts_with(name, rule->name))
        return false;
    const char *word = name + strlen(rule->name);
    return *word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
           jm_path(key, JM_PROXY_NAME_SIZE, "%s" FUNCTION_LABEL "%s\"}", rule->sources[0], word) ==
               0;
}

static bool find_sources(const struct rule *rule, const char *name, struct jm_proxy_formula *out)
{
    if (rule->labelling == FUNCTION)
        return find_function(rule, name, out->sources[0]);
    if (rule->labelling == SYSCALL)
        return find_syscall(rule, name, out->sources[0]);
    const char *labels = labels_of(name, rule->name);
    bool found = labels && !(*labels && rule->labelling == SUMMED);
    for (size_t i = 0; found && i < JM_PROXY_SOURCES && rule->sources[i]; i++)
        found =
            relabel(out->sources[i], rule->sources[i], labels,
                    renamed_labels[rule->labelling].theirs, renamed_labels[rule->labelling].ours);
    return found;
}

static void start_formula(struct jm_proxy_formula *formula, const struct rule *rule)
{
    formula->operation = rule ? rule->operation : JM_PROXY_SAME;
    formula->of_rates = rule && rule->of_rates;
    formula->of_node = rule && is_of_node(rule);
    for (size_t i = 0; i < JM_PROXY_SOURCES; i++)
        formula->sources[i][0] = '\0';
}

bool jm_proxy_formula_of(const char *name, struct jm_proxy_formula *out)
{
    for (size_t i = 0; i < JM_COUNT(rules); i++) {
        start_formula(out, &rules[i]);
        if (find_sources(&rules[i], name, out))
            return true;
    }
    start_formula(out, NULL);
    jm_copy_text(out->sources[0], JM_PROXY_NAME_SIZE, name);
    return false;
}

double jm_proxy_apply(const struct jm_proxy_formula *formula, const double values[JM_PROXY_SOURCES])
{
    double whole = values[0], parts = values[1] + values[2];
    switch (formula->operation) {
    case JM_PROXY_ROUNDED:
        return round(whole);
    case JM_PROXY_REST:
        return whole - parts;
    case JM_PROXY_PERCENT:
        return whole > 0 ? 100 * parts / whole : NAN;
    case JM_PROXY_REST_PERCENT:
        return whole > 0 ? 100 * (whole - parts) / whole : NAN;
    default:
        return whole;
    }
}

static const struct jm_series *find(const struct jm_series_set *set, const char *key)
{
    const struct jm_series *counter = jm_series_find(set, JM_COUNTER, key);
    return counter ? counter : jm_series_find(set, JM_GAUGE, key);
}

static double present(const struct jm_series *series)
{
    if (series->kind == JM_COUNTER)
        return series->total;
    return series->kind == JM_GAUGE && series->gauge.count > 0 ? series->gauge.last : NAN;
}

static double sum_of(const struct jm_series_set *set, const char *key)
{
    const struct jm_series *exact = find(set, key);
    if (exact)
        return present(exact);
    double sum = NAN;
    for (size_t i = 0; i < set->count; i++)
        if (labels_of(set->items[i]->key, key))
            sum = present(set->items[i]) + (isnan(sum) ? 0 : sum);
    return sum;
}

static double source_value(const struct jm_proxy_view *view, const char *key, bool as_rate)
{
    double value = sum_of(view->series, key);
    if (!as_rate)
        return value;
    if (!view->earlier || !(view->seconds > 0))
        return NAN;
    return (value - sum_of(view->earlier, key)) / view->seconds;
}

double jm_proxy_value(const struct jm_proxy_view *view, const char *name)
{
    const struct jm_series *own = find(view->series, name);
    if (own)
        return present(own);
    struct jm_proxy_formula formula;
    jm_proxy_formula_of(name, &formula);
    if (formula.of_node && !view->is_node)
        return NAN;
    double values[JM_PROXY_SOURCES] = {0};
    for (size_t i = 0; i < JM_PROXY_SOURCES && formula.sources[i][0]; i++)
        values[i] = source_value(view, formula.sources[i], formula.of_rates);
    return jm_proxy_apply(&formula, values);
}

static int add_made(const struct jm_proxy_view *view, const struct rule *rule,
                    const struct jm_series *whole, const char *name, bool with_value,
                    struct jm_series_set *into)
{
    enum jm_series_kind kind = rule->of_rates ? JM_GAUGE : whole->kind;
    if (jm_series_find(into, kind, name))
        return 0;
    double value = with_value ? jm_proxy_value(view, name) : 0;
    if (isnan(value))
        return 0;
    struct jm_series *made = jm_series_get(into, kind, name, rule->help ? rule->help : whole->help);
    if (!made)
        return -ENOMEM;
    if (kind == JM_COUNTER)
        made->total = value;
    else if (with_value)
        jm_gauge_observe(&made->gauge, value, whole->kind == JM_GAUGE ? whole->gauge.last_time : 0);
    return 0;
}

static int add_from(const struct jm_proxy_view *view, const struct jm_series *series,
                    bool with_values, struct jm_series_set *into)
{
    char name[JM_PROXY_NAME_SIZE];
    bool renamed = false;
    for (size_t i = 0; i < JM_COUNT(rules) && series->kind != JM_HISTOGRAM; i++) {
        /* An imported job may hold a series under the proxy's name, which then stands. */
        if ((is_of_node(&rules[i]) && !view->is_node) || !name_by(&rules[i], series->key, name) ||
            find(view->series, name))
            continue;
        renamed |= is_renaming(&rules[i]);
        if (add_made(view, &rules[i], series, name, with_values, into) < 0)
            return -ENOMEM;
    }
    if (renamed || (series->kind == JM_HISTOGRAM && !with_values))
        return 0;
    struct jm_series *copy = jm_series_get(into, series->kind, series->key, series->help);
    if (!copy)
        return -ENOMEM;
    return with_values ? jm_series_merge(copy, series) : 0;
}

static int add_all(const struct jm_proxy_view *view, bool with_values, struct jm_series_set *into)
{
    int rc = 0;
    for (size_t i = 0; i < view->series->count && rc == 0; i++)
        rc = add_from(view, view->series->items[i], with_values, into);
    return rc;
}

int jm_proxy_list(const struct jm_proxy_view *view, struct jm_series_set *into)
{
    return add_all(view, false, into);
}

int jm_proxy_translate(const struct jm_proxy_view *view, struct jm_series_set *into)
{
    return add_all(view, true, into);
}

static int add_copy(struct jm_series_set *into, const struct jm_series *series)
{
    struct jm_series *copy = jm_series_get(into, series->kind, series->key, series->help);
    return copy ? jm_series_merge(copy, series) : -ENOMEM;
}

int jm_proxy_add_starting(struct jm_series_set *into, const struct jm_series_set *from,
                          const char *prefix)
{
    int rc = 0;
    for (size_t i = 0; i < from->count && rc == 0; i++)
        if (jm_starts_with(from->items[i]->key, prefix))
            rc = add_copy(into, from->items[i]);
    return rc;
}

int jm_proxy_add_aliases(const struct jm_series_set *native, struct jm_series_set *into)
{
    /* Users' series, which may be very many, have no other names. */
    struct jm_series_set own = {0}, all = {0};
    int rc = jm_proxy_add_starting(&own, native, "jobmeter_");
    if (rc == 0)
        rc = jm_proxy_translate(&(struct jm_proxy_view){.series = &own}, &all);
    for (size_t i = 0; i < all.count && rc == 0; i++)
        if (!jm_series_find(native, all.items[i]->kind, all.items[i]->key))
            rc = add_copy(into, all.items[i]);
    jm_series_set_free(&own);
    jm_series_set_free(&all);
    return rc;
}
