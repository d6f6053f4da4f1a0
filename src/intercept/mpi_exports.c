/* The exported functions. Each takes a shortcut, or hands its arguments to jm_mpi_call.
 *
 * They are exported under a version that is first but not the default. A call that was linked
 * against MPI binds to such a symbol, while dlsym does not see it. */
#include <string.h>

#include "intercept/mpi_call.h"
#include "intercept/mpi_rules.h"
#include "intercept/mpi_shortcuts.h"

#define EXPORTED __attribute__((visibility("default")))

#define PARAMETERS_0 void
#define PARAMETERS_1 jm_word a1
#define PARAMETERS_2 PARAMETERS_1, jm_word a2
#define PARAMETERS_3 PARAMETERS_2, jm_word a3
#define PARAMETERS_4 PARAMETERS_3, jm_word a4
#define PARAMETERS_5 PARAMETERS_4, jm_word a5
#define PARAMETERS_6 PARAMETERS_5, jm_word a6
#define PARAMETERS_7 PARAMETERS_6, jm_word a7
#define PARAMETERS_8 PARAMETERS_7, jm_word a8
#define PARAMETERS_9 PARAMETERS_8, jm_word a9
#define PARAMETERS_10 PARAMETERS_9, jm_word a10
#define PARAMETERS_11 PARAMETERS_10, jm_word a11
#define PARAMETERS_12 PARAMETERS_11, jm_word a12
#define PARAMETERS_13 PARAMETERS_12, jm_word a13
#define PARAMETERS_14 PARAMETERS_13, jm_word a14

#define ARGUMENTS_0 0
#define ARGUMENTS_1 a1
#define ARGUMENTS_2 ARGUMENTS_1, a2
#define ARGUMENTS_3 ARGUMENTS_2, a3
#define ARGUMENTS_4 ARGUMENTS_3, a4
#define ARGUMENTS_5 ARGUMENTS_4, a5
#define ARGUMENTS_6 ARGUMENTS_5, a6
#define ARGUMENTS_7 ARGUMENTS_6, a7
#define ARGUMENTS_8 ARGUMENTS_7, a8
#define ARGUMENTS_9 ARGUMENTS_8, a9
#define ARGUMENTS_10 ARGUMENTS_9, a10
#define ARGUMENTS_11 ARGUMENTS_10, a11
#define ARGUMENTS_12 ARGUMENTS_11, a12
#define ARGUMENTS_13 ARGUMENTS_12, a13
#define ARGUMENTS_14 ARGUMENTS_13, a14

static inline double as_double(jm_word word)
{
    double value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Only the clocks return a double. Theirs is the one class with a DOUBLE_ macro, which shifts its
 * own choices into the places that SECOND and THIRD pick. */
#define DOUBLE_CLOCK ~, double, as_double
#define SECOND(first, second, ...) second
#define THIRD(first, second, third, ...) third
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define RESULT_TYPE(class) APPLY(SECOND, DOUBLE_##class, jm_word, ~)
#define CONVERSION(class) APPLY(THIRD, DOUBLE_##class, ~, , ~)

/* The shortcut that goes with each rule. */
#define SHORTCUT_NONE NO_SHORTCUT
#define SHORTCUT_FLAG(...) POLL
#define SHORTCUT_DATA(...) TRANSFER
#define SHORTCUT_TO_PEER(...) TRANSFER
#define SHORTCUT_FROM_ROOT(...) TRANSFER
#define SHORTCUT_GATHER(...) TRANSFER
#define SHORTCUT_ALL_TO_ALL(...) TRANSFER
#define SHORTCUT_SPREAD(...) TRANSFER

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of names. */
#define WORDS(n)                                    \
    (jm_word[n <= JM_NARROW ? JM_NARROW : JM_WIDE]) \
    {                                               \
        ARGUMENTS_##n                               \
    }
#define EXPORT_WITH(shortcut, symbol, name, form, n, kind)                                     \
    EXPORTED RESULT_TYPE(kind) jm_##symbol(PARAMETERS_##n);                                    \
    EXPORTED RESULT_TYPE(kind) jm_##symbol(PARAMETERS_##n)                                     \
    {                                                                                          \
        const void *caller = __builtin_return_address(0), *frame = __builtin_frame_address(0); \
        shortcut;                                                                              \
        return CONVERSION(kind)(                                                               \
            jm_mpi_call(JM_MPI_##name, JM_FORM_##form, WORDS(n), caller, frame));              \
    }                                                                                          \
    __asm__(".symver jm_" #symbol ", " #symbol "@JOBMETER_MPI");
#define MEMBERS(...) \
    {                \
        __VA_ARGS__  \
    }
#define NO_SHORTCUT(...)
#define POLL(id, form, n, class, members)                         \
    static const struct jm_bytes_rule rule = MEMBERS members;     \
    if (form == JM_FORM_C && jm_has_shortcut(id, form, caller) && \
        jm_mpi_thread->timing.polls.to_skip)                      \
        return jm_shortcut_poll(id, WORDS(n), n, rule.flag, frame);
#define TRANSFER(id, form, n, class, members)                             \
    static const struct jm_bytes_rule rule = MEMBERS members;             \
    if (class == JM_CLASS_TIMED && (form == JM_FORM_C || a##n) &&         \
        jm_has_shortcut(id, form, caller))                                \
        return jm_shortcut_transfer(id, form, WORDS(n), n, &rule, frame); \
    const struct jm_binding *inner;                                       \
    if (form == JM_FORM_C && jm_is_nested(jm_mpi_thread, frame) &&        \
        (inner = jm_binding_find(id, form, caller)))                      \
        return jm_invoke_exactly(inner->target, WORDS(n), n);
#define TRY(shortcut, name, form, n, class, rule) \
    shortcut(JM_MPI_##name, JM_FORM_##form, n, JM_CLASS_##class, rule)
/* NOLINTEND(bugprone-macro-parentheses) */
#define EXPORT(...) EXPORT_WITH(, __VA_ARGS__)

#define FORMS_C(...)
#define FORMS_F(name, lower, c, fortran, class, shortcut, rule)                                    \
    EXPORT_WITH(TRY(shortcut, name, FORTRAN, fortran, class, rule), mpi_##lower##_, name, FORTRAN, \
                fortran, class)                                                                    \
    EXPORT(mpi_##lower##_f08_, name, F08, fortran, class)
#define FORM_B(name, lower, c, fortran, class, ...) \
    EXPORT(mpi_##lower##_f08ts_, name, F08_DESCRIPTOR, fortran, class)
#define FORM_P(name, lower, c, fortran, class, ...) \
    EXPORT(mpi_##lower##_cptr_, name, FORTRAN_POINTER, fortran, class)
#define FORM_L(name, lower, c, fortran, class, ...) EXPORT(MPI_##name##_c, name, C_LARGE, c, class)
#define FORMS_FB(...) FORMS_F(__VA_ARGS__) FORM_B(__VA_ARGS__)
#define FORMS_FP(...) FORMS_F(__VA_ARGS__) FORM_P(__VA_ARGS__)
#define FORMS_FL(...) FORMS_F(__VA_ARGS__) FORM_L(__VA_ARGS__)
#define FORMS_FBL(...) FORMS_FB(__VA_ARGS__) FORM_L(__VA_ARGS__)
#define FORMS_FPL(...) FORMS_FP(__VA_ARGS__) FORM_L(__VA_ARGS__)

#define X(name, lower, c, fortran, forms, class, rule)                                          \
    EXPORT_WITH(TRY(SHORTCUT_##rule, name, C, c, class, (rule)), MPI_##name, name, C, c, class) \
    FORMS_##forms(name, lower, c, fortran, class, SHORTCUT_##rule, (rule))
#include "intercept/mpi_table.h"

/* gcc's AddressSanitizer stops a program when any library is loaded ahead of its own. That guards
 * its malloc, which this library leaves alone. ASAN_OPTIONS still applies on top. */
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
