#include "store/file_system.h"

#include <stdint.h>

#include "base/array.h"

static const struct {
    uint32_t magic;
    struct jm_file_system kind;
} kinds[] = {
    {0x6969, {"NFS", true}},        {0x0bd00bd0, {"Lustre", true}}, {0x47504653, {"GPFS", true}},
    {0x19830326, {"BeeGFS", true}}, {0x00c36400, {"Ceph", true}},   {0xaad7aaea, {"PanFS", true}},
    {0xff534d42, {"SMB", true}},    {0xfe534d42, {"SMB", true}},    {0x01021997, {"9P", false}},
    {0x65735546, {"FUSE", false}},
};

struct jm_file_system jm_file_system_of(const struct statfs *status)
{
    for (size_t i = 0; i < JM_COUNT(kinds); i++)
        if ((uint32_t)status->f_type == kinds[i].magic)
            return kinds[i].kind;
    return (struct jm_file_system){0};
}
