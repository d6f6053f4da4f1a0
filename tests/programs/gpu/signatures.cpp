/* C++: whether a call made through our declaration is the call that NVIDIA declares. */
#include <cstddef>
#include <type_traits>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "collect/gpu/nvml.h"

/* The test says which of NVIDIA's structures each of ours stands for. */
template <class Ours, class Theirs> constexpr bool stands_for = false;

template <class Ours, class Theirs> constexpr bool alike()
{
    using namespace std;
    if constexpr (is_void_v<Ours>)
        return true;
    else if constexpr (is_pointer_v<Ours> && is_pointer_v<Theirs>)
        return alike<remove_pointer_t<Ours>, remove_pointer_t<Theirs>>();
    else if constexpr (is_same_v<Ours, void *>) /* Some handles are a pointer in a structure. */
        return is_class_v<Theirs> && sizeof(Theirs) == sizeof(void *);
    else if constexpr (is_class_v<Ours>)
        return stands_for<Ours, Theirs>;
    else
        return is_integral_v<Ours> &&
               (is_integral_v<Theirs> || is_enum_v<Theirs>)&&sizeof(Ours) == sizeof(Theirs);
}

template <class... Ours, class... Theirs>
constexpr bool same_call(int (*)(Ours...), nvmlReturn_t (*)(Theirs...))
{
    return (alike<Ours, Theirs>() && ...);
}
