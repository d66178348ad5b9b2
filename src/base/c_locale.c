#include "base/c_locale.h"

#include <pthread.h>

static locale_t c_locale;
static _Thread_local locale_t of_host;

/* glibc and musl return a static object for "C", so this neither allocates nor fails. */
static void find_c_locale(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t mt_c_locale(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_c_locale);
    return c_locale;
}

mt_locale_scope mt_enter_c_locale(void)
{
    const mt_locale_scope before = {uselocale(mt_c_locale()), of_host};
    of_host = of_host ? of_host : before.in_use;
    return before;
}

mt_locale_scope mt_enter_host_locale(void)
{
    const mt_locale_scope before = {uselocale(of_host), of_host};
    of_host = (locale_t)0;
    return before;
}

void mt_leave_locale(const mt_locale_scope *scope)
{
    uselocale(scope->in_use);
    of_host = scope->of_host;
}
