/* test_step_table.c - seeded tables read back as they were written, wherever their writer has got to. */
#include "base/figures.h"
#include "base/random.h"
#include "format/step_table.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <math.h>
#include <stdio.h>

enum { TABLES = 300, MOST_ROWS = 12, MOST_COLUMNS = 6, WANTED = 4 };

/* Column i is called "ci". The last name is in no table. */
static const char *const names[MOST_COLUMNS + 1] = {"c0", "c1", "c2", "c3", "c4", "c5", "c"};

typedef struct rows {
    int count;
    double steps[MOST_ROWS], values[MOST_ROWS][MOST_COLUMNS + 1];
} rows;

static void keep_row(void *user, double step, const double *values)
{
    rows *got = user;
    ck_assert_int_lt(got->count, MOST_ROWS);
    got->steps[got->count] = step;
    memcpy(got->values[got->count++], values, WANTED * sizeof *values);
}

static bool is_same(double a, double b)
{
    return mt_has_value(a) == mt_has_value(b) && (a == b || (isnan(a) && isnan(b)));
}

/* Writes a table to `text`, and each row's end to `ends`. Returns its size. */
static int make_table(mt_random *random, rows *table, char text[4096], int *ends)
{
    const int columns = 1 + (int)mt_random_below(random, MOST_COLUMNS);
    const char *ending = mt_random_below(random, 4) ? "\n" : "\r\n";
    int size = sprintf(text, "step");
    for (int c = 0; c < columns; c++)
        size += sprintf(text + size, "\t%s", names[c]);
    size += sprintf(text + size, "%s", ending);
    table->count = (int)mt_random_below(random, MOST_ROWS + 1);
    for (int r = 0; r < table->count; r++) {
        table->steps[r] = (double)mt_random_below(random, (int64_t)1 << 40);
        size += sprintf(text + size, "%.0f", table->steps[r]);
        for (int c = 0; c <= MOST_COLUMNS; c++) {
            const double choices[] = {
                mt_no_value(),           -NAN, INFINITY, 0, exp(20 * mt_random_normal(random)),
                mt_random_normal(random)};
            const double value = choices[c < columns ? mt_random_below(random, MT_COUNT(choices)) : 0];
            table->values[r][c] = value;
            if (c < columns)
                size +=
                    mt_has_value(value) ? sprintf(text + size, "\t%.17g", value) : sprintf(text + size, "\t");
        }
        ends[r] = size += sprintf(text + size, "%s", ending);
    }
    return size;
}

START_TEST(the_whole_rows_of_any_start_of_a_table_are_read)
{
    for (int attempt = 0; attempt < TABLES; attempt++) {
        mt_random random = mt_random_start(1, "step table", (uint64_t)attempt);
        rows written;
        rows got = {0};
        char text[4096];
        int ends[MOST_ROWS];
        int size = make_table(&random, &written, text, ends);
        size = attempt % 2 ? size : (int)mt_random_below(&random, size);
        int64_t columns[WANTED];
        const char *wanted[WANTED];
        for (int i = 0; i < WANTED; i++)
            wanted[i] = names[columns[i] = mt_random_below(&random, MT_COUNT(names))];
        mt_error err;
        const char *path = mt_scratch_write_bytes("log", text, (size_t)size);
        mt_assert_ok(mt_read_step_table(path, wanted, WANTED, keep_row, &got, &err), err);
        while (written.count > 0 && ends[written.count - 1] > size)
            written.count--;
        bool is_right = got.count == written.count;
        for (int r = 0; is_right && r < got.count; r++)
            for (int i = 0; i < WANTED; i++)
                is_right &= got.steps[r] == written.steps[r] &&
                            is_same(got.values[r][i], written.values[r][columns[i]]);
        ck_assert_msg(is_right, "table %d", attempt);
    }
}
END_TEST

#define TEXT(literal) literal, sizeof(literal) - 1

static const struct {
    const char *text;
    size_t size;
    const char *message;
} damaged[] = {
    {TEXT("epoch\tc0\n"), "line 1: expected a header that starts with the column step"},
    {TEXT("step\tc0\n1\t2\n2\n"), "line 3: has 1 cells, and the header has 2"},
    {TEXT("step\tc0\n1\t2\t3\n"), "line 2: has 3 cells, and the header has 2"},
    {TEXT("step\tc0\n1\t2,5\n"), "line 2: c0 is \"2,5\"; expected a number"},
    {TEXT("step\tc0\n\t2\n"), "line 2: step is nan; expected a whole number"},
    {TEXT("step\tc0\n-1\t2\n"), "line 2: step is -1; expected a whole number"},
    {TEXT("step\tc0\n1\t2\0\0\n"), "line 2: has a zero byte"},
};

START_TEST(damage_is_refused_with_its_line)
{
    rows got = {0};
    mt_error err;
    const char *path = mt_scratch_write_bytes("log", damaged[_i].text, damaged[_i].size);
    mt_assert_fails(mt_read_step_table(path, names, WANTED, keep_row, &got, &err), err, MT_BAD_INPUT,
                    damaged[_i].message);
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("step table");
    TCase *tests = tcase_create("step table");
    tcase_add_test(tests, the_whole_rows_of_any_start_of_a_table_are_read);
    tcase_add_loop_test(tests, damage_is_refused_with_its_line, 0, MT_COUNT(damaged));
    suite_add_tcase(suite, tests);
    return suite;
}
