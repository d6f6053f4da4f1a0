/* NVIDIA's error numbers: what they mean, and their lines in the kernel's log. */
#ifndef JM_FORMATS_XID_H
#define JM_FORMATS_XID_H

#include <stdbool.h>

struct jm_xid_meaning {
    const char *meaning, *advice;
    bool serious; /* The GPU or its node is at fault, and needs attention. */
};

/* Has an answer for any code. */
struct jm_xid_meaning jm_xid_explain(int code);

/* Sets the members of an event: the code, its time and what it means. */
struct json_object;
void jm_xid_put(struct json_object *value, int code, double time);

struct jm_pci_address {
    unsigned long domain, bus, device;
};

/* DOMAIN:BUS:DEVICE in hex, whatever follows. */
bool jm_pci_address_parse(const char *text, struct jm_pci_address *out);

/* The line's Xid, or 0 if it has none. */
int jm_xid_line_parse(const char *line, struct jm_pci_address *address);

#endif
