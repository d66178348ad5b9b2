/* test_data_wait.c - when a run says that it waits for data, and which remedy it gives. */
#include "support/suite.h"
#include "train/data_wait.h"

/* Runs of steps that take `seconds`. Those from `first` to `last`, counted from 1, wait for `share` of it. */
static const struct {
    const char *name;
    int steps;
    double seconds;
    int first, last;
    double share;
    int reported_at; /* the one step; 0 for none */
} runs[] = {
    {"over a tenth", 1000, 0.25, 1, 1000, 0.11, 23}, {"under a tenth", 1000, 0.25, 1, 1000, 0.09, 0},
    {"only at start-up", 1000, 10, 1, 3, 1, 0},      {"too few seconds", 1000, 0.004, 1, 1000, 1, 0},
    {"too few steps", 12, 60, 1, 12, 1, 0},          {"just enough steps", 13, 60, 1, 13, 1, 13},
    {"a short stall", 1000, 1, 500, 510, 1, 0},      {"a disk that slows down", 1000, 1, 104, 1000, 1, 115},
};

START_TEST(it_is_said_once_if_the_run_has_waited_over_a_tenth_of_its_time)
{
    mt_data_wait wait = {0};
    for (int step = 1; step <= runs[_i].steps; step++) {
        double share = step >= runs[_i].first && step <= runs[_i].last ? runs[_i].share : 0;
        bool is_due = mt_data_wait_add(&wait, runs[_i].seconds, share * runs[_i].seconds);
        ck_assert_msg(is_due == (step == runs[_i].reported_at), "%s, step %d", runs[_i].name, step);
    }
}
END_TEST

static const struct {
    mt_loader_load load; /* workers, cores, reading, staging, reads_disk, may_pack */
    const char *says, *also_says, *omits;
} remedies[] = {
    {{2, 8, 1.9, 0.1, true, true}, "`trainer pack`", "raise num_workers from 2, up to 8", "disk"},
    {{2, 8, 1.9, 0.1, true, false}, "busy", "raise num_workers from 2, up to 8", "pack"},
    {{8, 8, 7.5, 0.1, true, true}, "`trainer pack`", "more cores", "num_workers"},
    {{16, 2, 1.8, 0.1, true, false}, "busy", "more cores", "num_workers"},
    {{4, 8, 0.8, 0.1, true, true},
     "only 20% of the time",
     "`trainer pack`, move the data to a faster",
     "busy"},
    {{4, 8, 0.8, 0.1, true, false},
     "faster, local disk",
     "raise num_workers from 4 to read more at once",
     "pack"},
    {{4, 8, 0.8, 0.1, false, false}, "wait for a core", "num_threads", "disk"},
    {{16, 32, 5, 0.95, true, false}, "one thread", "more readers will not help", "num_workers"},
};

START_TEST(the_remedy_fits_what_holds_the_loader_back)
{
    char text[MT_DATA_ADVICE_BYTES];
    mt_advise_on_data_wait(&remedies[_i].load, text);
    ck_assert_msg(strstr(text, remedies[_i].says) && strstr(text, remedies[_i].also_says) &&
                      !strstr(text, remedies[_i].omits),
                  "%s", text);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("data_wait");
    TCase *tests = tcase_create("data_wait");
    tcase_add_loop_test(tests, it_is_said_once_if_the_run_has_waited_over_a_tenth_of_its_time, 0,
                        MT_COUNT(runs));
    tcase_add_loop_test(tests, the_remedy_fits_what_holds_the_loader_back, 0, MT_COUNT(remedies));
    suite_add_tcase(suite, tests);
    return suite;
}
