/* c_locale.h - run the library's code in the C locale, and the host program's callbacks in the host's own.
 *
 * strtod, printf, tolower and Jansson all follow the locale, so a decimal comma would change what is read and
 * written. Only the calling thread's locale is switched, and only until the end of the enclosing block. */
#ifndef MT_BASE_C_LOCALE_H
#define MT_BASE_C_LOCALE_H

#include <locale.h>

/* A thread's state before a switch. */
typedef struct mt_locale_scope {
    locale_t in_use;
    locale_t of_host; /* the locale that the host called the library in; 0 if the host's code was running */
} mt_locale_scope;

/* For code that calls uselocale itself. The scopes below use thread-local storage, which the C library
 * allocates on a thread's first use if mixtrain was loaded by dlopen. */
locale_t mt_c_locale(void);

mt_locale_scope mt_enter_c_locale(void);
mt_locale_scope mt_enter_host_locale(void);
void mt_leave_locale(const mt_locale_scope *scope);

#define MT_LOCALE_SCOPE __attribute__((cleanup(mt_leave_locale), unused)) const mt_locale_scope locale_scope_
/* The first statement of a function that the host can reach, and that parses or formats text. It nests. */
#define MT_IN_C_LOCALE MT_LOCALE_SCOPE = mt_enter_c_locale()
/* The first statement of a function that calls the host back. */
#define MT_IN_HOST_LOCALE MT_LOCALE_SCOPE = mt_enter_host_locale()

#endif
