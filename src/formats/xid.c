#include "formats/xid.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/json.h"

#define OFF_THE_BUS 79

#define RERUN "run the job again"
#define OWN_BUG "check the job's memory accesses, for instance with compute-sanitizer"
#define ANOTHER "look for another Xid just before it"
#define TELL "carry on, and tell the administrator"
#define DRAIN "drain the node and reset the GPU"
#define RESET "reset the GPU"
#define LINK "have the administrator check the link"

static const struct {
    int first, last;
    struct jm_xid_meaning meaning;
} meanings[] = {
    {8, 8, {"the GPU stalled", RERUN, false}},
    {13, 13, {"a kernel raised an exception", OWN_BUG, false}},
    {31, 31, {"a kernel used a bad address", OWN_BUG, false}},
    {32, 32, {"the stream of commands was damaged", RERUN, false}},
    {43, 43, {"the job's work was stopped", ANOTHER, false}},
    {45, 45, {"clean-up after a process ended or failed", ANOTHER, false}},
    {48, 48, {"an uncorrectable memory error", DRAIN, true}},
    {62, 62, {"the GPU's firmware halted", RESET, true}},
    {63, 63, {"a memory row is to be remapped", TELL, false}},
    {64, 64, {"a memory row could not be remapped", DRAIN, true}},
    {74, 74, {"an NVLink error", LINK, true}},
    {OFF_THE_BUS, OFF_THE_BUS, {"the GPU fell off the bus", "reboot the node", true}},
    {92, 92, {"many corrected memory errors", TELL, false}},
    {94, 94, {"an uncorrectable memory error that hit one process", "restart that job", true}},
    {95, 95, {"an uncorrectable memory error that was not contained", DRAIN, true}},
    {109, 109, {"switching between processes timed out", RESET, true}},
    {119, 120, {"the GPU's firmware timed out or failed", RESET, true}},
    {140, 140, {"an uncorrectable memory error", DRAIN, true}},
    {143, 143, {"the GPU failed to start", RESET, true}},
    {144, 150, {"an NVLink error", LINK, true}},
    {154,
     154,
     {"the driver asks for recovery after another Xid", "do as the kernel's log says", true}},
};

struct jm_xid_meaning jm_xid_explain(int code)
{
    for (size_t i = 0; i < JM_COUNT(meanings); i++)
        if (code >= meanings[i].first && code <= meanings[i].last)
            return meanings[i].meaning;
    return (struct jm_xid_meaning){"an error that jobmeter does not know",
                                   "see NVIDIA's catalogue of Xids", false};
}

void jm_xid_put(struct json_object *value, int code, double time)
{
    struct jm_xid_meaning meaning = jm_xid_explain(code);
    jm_json_put_number(value, "xid", code);
    jm_json_put_seconds(value, "time", time);
    jm_json_put_text(value, "meaning", meaning.meaning);
    jm_json_put_text(value, "advice", meaning.advice);
    jm_json_put(value, "serious", json_object_new_boolean(meaning.serious));
}

bool jm_pci_address_parse(const char *text, struct jm_pci_address *out)
{
    unsigned long numbers[3];
    for (size_t i = 0; i < JM_COUNT(numbers); i++) {
        char *end;
        numbers[i] = strtoul(text, &end, 16);
        if (!isxdigit((unsigned char)*text) || (i < 2 && *end != ':'))
            return false;
        text = end + 1;
    }
    *out = (struct jm_pci_address){numbers[0], numbers[1], numbers[2]};
    return true;
}

int jm_xid_line_parse(const char *line, struct jm_pci_address *address)
{
    static const char start[] = "NVRM: Xid (", loss[] = "NVRM: GPU ";
    const char *at = strstr(line, start);
    if (!at) {
        at = strstr(line, loss);
        return at && strstr(at, "fallen off the bus") &&
                       jm_pci_address_parse(at + strlen(loss), address)
                   ? OFF_THE_BUS
                   : 0;
    }
    at += strlen(start);
    at += jm_starts_with(at, "PCI:") ? strlen("PCI:") : 0;
    const char *number = strstr(at, "): ");
    long code = number && jm_pci_address_parse(at, address) ? strtol(number + 3, NULL, 10) : 0;
    return code > 0 && code < 10000 ? (int)code : 0;
}
