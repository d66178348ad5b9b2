/* test_series.c - series as people save them: each gives the right grid, or a message with the cause. */
#include "format/dates.h"
#include "format/series.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>

typedef struct outcome {
    mt_status status;
    mt_error err;
    char grid[2048]; /* "x y|TIME 1 2|TIME 3 nan|TIME", where the last time is the one after the end */
    char notices[4096];
} outcome;

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static void keep_notice(void *listener, const char *text)
{
    APPEND(((outcome *)listener)->notices, "%s\n", text);
}

static outcome load(const char *path, mt_series_options options, const char *const *wanted, int count)
{
    outcome o = {MT_OK};
    mt_heap heap = {0};
    mt_series s;
    char time[MT_TIME_BYTES];
    o.status =
        mt_series_load(&heap, path, &options, wanted, count, &(mt_logger){keep_notice, &o}, &s, &o.err);
    for (int64_t c = 0; o.status == MT_OK && c < s.columns; c++)
        APPEND(o.grid, "%s%s", c ? " " : "", s.names[c]);
    for (int64_t row = 0; o.status == MT_OK && row <= s.rows; row++) {
        APPEND(o.grid, "|%s", mt_series_time_text(&s.clock, row, time));
        for (int64_t c = 0; row < s.rows && c < s.columns; c++)
            APPEND(o.grid, " %.9g", s.values[row * s.columns + c]);
    }
    mt_heap_free(&heap);
    return o;
}

#define DAYS "x|2031-03-04 1|2031-03-05 2|2031-03-06"

// clang-format off
static const struct {
    const char *text, *grid, *notice;
    mt_series_options options;
} readable[] = {
    /* Headers, titles and footers. */
    {"date,x\n2031-03-04,1\n2031-03-05,2\n", DAYS, "2 rows of 1 column, from 2031-03-04 to 2031-03-05 in steps of 1 day"},
    {"\xef\xbb\xbfsep=;\r\nx;when;\r\n1;2031-03-04;\r\n;;\r\n2;2031-03-05;\r\n", DAYS},
    {"Station,1234\nDate,2031-04-01\n\nTag,x\n2031-03-04,1\nTag,x\n2031-03-05,2\n2031-03-06,3\nTotal,6\nSource: 2nd survey\n",
     "x|2031-03-04 1|2031-03-05 2|2031-03-06 3|2031-03-07", "from 9 on have no time"},
    {"Tag,x\n-,kW\n2031-03-04,1\n#2031-03-04,7\n2031-03-05,2\n", DAYS, "line 2 has no numbers"},
    {",date,x,site,spare\n0,2031-03-04,1,a,\n1,2031-03-05,2,b,NA\n", DAYS, "columns of text are ignored: \"site\""},
    {"date,0,1\n2031-03-04,0,1\n", "0 1|2031-03-04 0 1|2031-03-05"},
    {",0,1\n0,5,6\n1,7,8\n", "0 1|0 5 6|1 7 8|2"},
    {"# t x\n0.0  5\n0.1  6\n0.2  7\n", "x|0 5|0.1 6|0.2 7|0.3"},
    {"2031-03-04\t1\n2031-03-05\t2\n", "column 2|2031-03-04 1|2031-03-05 2|2031-03-06", "has no header"},
    {"t,\"a\nb\",\xb0" "C\n1,2,3\n", "a b \ufffdC|1 2 3|2"},
    /* Values. */
    {"t,x\n1,\"1,234.5\"\n2,\"1,250\"\n3,(7)\n4,#DIV/0!\n5,1 000\n", "x|1 1234.5|2 1250|3 -7|4 nan|5 1000|6", "other rows: 1"},
    {"t;x\n1;1.250\n2;0,5\n", "x|1 1250|2 0.5|3"},
    {"t;x\n1;1,250\n", "x|1 1.25|2"},
    {"t,x\n1,\"1,250\"\n", "x|1 1250|2", NULL, {.decimal_mark = "point"}},
    {"t,x,id\n1,-999.0,4\n2,Bad,4\n3,5,4\n", "x|1 nan|2 nan|3 5|4", NULL, {.missing_values = "-999, bad", .ignore_columns = "ID"}},
    {"x\nNA\n1,5\n\"\"\n\n2\n", "x|1 nan|2 1.5|3 nan|4 2|5", "blank lines", {.time_column = "none", .decimal_mark = "comma"}},
    /* Which columns hold the time. */
    {"Date,Time,x\n2031-03-04,11:00 PM,1\n2031-03-04,11:30 PM,2\n", "x|2031-03-04 23:00:00 1|2031-03-04 23:30:00 2|2031-03-05 00:00:00"},
    {"date,sunrise,x\n2031-03-04,6:41,1\n2031-03-05,6:39,2\n", DAYS, "ignored: \"sunrise\""},
    {"date,hour,x\n2031-03-04,23,1\n2031-03-04,24,2\n", "x|2031-03-04 23:00:00 1|2031-03-05 00:00:00 2|2031-03-05 01:00:00"},
    {"Day,Month,Year,x\n4,3,2031,1\n5,3,2031,2\n", DAYS},
    {"Year,Quarter,x\n2031,3,1\n2031,4,2\n", "x|2031-07-01 1|2031-10-01 2|2032-01-01", "steps of 1 quarter"},
    {"year,x\n2030,1\n2031,2\n", "x|2030 1|2031 2|2032"},
    {"date,x\n20310304,1\n20310305,2\n", DAYS},
    {"date,x\n47911,1\n47912,2\n", DAYS, "day numbers"},
    {"made,sold,x\n2020-01-01,2031-03-04,1\n2020-01-01,2031-03-05,2\n", DAYS, NULL, {.time_column = "sold"}},
    {"time,x\n23:59:59.5,1\n00:00:00,2\n00:00:00.5,3\n", "x|23:59:59.5 1|00:00:00 2|00:00:00.5 3|00:00:01"},
    /* The order of dates. */
    {"d,x\n12/03/2031,1\n13/03/2031,2\n", "x|2031-03-12 1|2031-03-13 2|2031-03-14", "with the day first"},
    {"d,x\n3/4/31,1\n3/5/31,2\n", DAYS, NULL, {.date_order = "mdy"}},
    {"d,x\n1/11/2030,1\n1/12/2030,2\n1/1/2031,3\n", "x|2030-11-01 1|2030-12-01 2|2031-01-01 3|2031-02-01", "long gaps"},
    /* Steps. */
    {"d,x\n2031-12-31,1\n2032-01-31,2\n", "x|2031-12-31 1|2032-01-31 2|2032-02-29"},
    {"d,x\n2031-03-31,1\n2031-04-30,2\n2031-05-30,3\n", "x|2031-03-31 1|2031-04-30 2|2031-05-30 3|2031-06-30"},
    {"d,x\n2031-01-03,1\n2031-01-31,2\n2031-02-28,3\n", "x|2031-01-03 1|2031-01-31 2|2031-02-28 3|2031-03-28", "4 weeks"},
    {"d,x\n2031-03-06,1\n2031-03-07,2\n2031-03-11,3\n2031-03-12,4\n2031-03-13,5\n2031-03-14,6\n",
     "x|2031-03-06 1|2031-03-07 2|2031-03-10 nan|2031-03-11 3|2031-03-12 4|2031-03-13 5|2031-03-14 6|2031-03-17", "steps without a row: 1"},
    {"d,x\n2031-03-07,1\n2031-03-14,2\n2031-03-21,3\n2031-03-27,4\n", "x|2031-03-07 1|2031-03-14 2|2031-03-21 3|2031-03-28 4|2031-04-04", "moved onto a step of 1 week: 1"},
    {"t,x\n0,1\n61,2\n120,3\n179,4\n240,5\n", "x|0 1|60 2|120 3|180 4|240 5|300"},
    {"t,x\n0,1\n10,2\n20,3\n5003,4\n", "x|0 1|10 2|20 3|5003 4|5013", NULL, {.time_step = "row"}},
    {"d,x\n2031-03-04 10:20,1\n2031-03-04 10:50,2\n2031-03-04 11:20,7\n", "x|2031-03-04 10:00:00 1.5|2031-03-04 11:00:00 7|2031-03-04 12:00:00",
     "merged by repeated_times mean: 1", {.time_step = "1h", .repeated_times = "mean"}},
    {"d,x\n2031-02-27,1\n2031-03-31,2\n2031-04-02,7\n", "x|2031-01-01 2|2031-04-01 7|2031-07-01", NULL, {.time_step = "quarter", .repeated_times = "last"}},
    /* Order, repeats and daylight saving. */
    {"d,x\n2031-03-05,2\n2031-03-04,1\n", DAYS, "newest rows first"},
    {"t,x\n1,1\n3,3\n2,2\n4,4\n", "x|1 1|2 2|3 3|4 4|5", "out of order is on line 4"},
    {"d,x\n2031-03-04,1\n2031-03-04,1\n2031-03-05,2\n", DAYS, "taken once: 1"},
    {"d,x\n2031-03-04,1\n2031-03-04,9\n2031-03-05,2\n", DAYS, NULL, {.repeated_times = "first"}},
    {"d,x\n2021-10-31T02:00+02:00,1\n2021-10-31T02:00+01:00,2\n", "x|2021-10-31 01:00:00+01:00 1|2021-10-31 02:00:00+01:00 2|2021-10-31 03:00:00+01:00"},
    {"d,x\n2021-03-13 00:00-05:00,1\n2021-03-14 00:00-05:00,2\n2021-03-15 00:00-04:00,3\n",
     "x|2021-03-13 00:00:00-04:00 1|2021-03-14 00:00:00-04:00 2|2021-03-15 00:00:00-04:00 3|2021-03-16 00:00:00-04:00"},
};

static const struct {
    const char *text, *message;
    mt_series_options options;
} refused[] = {
    {"date,x\n", "has no rows of numbers"},
    {"a,b\n1,2\n", "found no column of times among \"a\", \"b\": name it in time_column"},
    {"a,b\n1,2\n", "time_column names \"c\", which is no column", {.time_column = "c"}},
    {"date,site\n2031-03-04,a\n", "has no column of numbers besides the time"},
    {"t,x,x\n1,2,3\n", "columns 2 and 3 are both named \"x\""},
    {"t,x\n1,2\n2,oops\n3,4\n", "line 3: \"x\" is \"oops\"; expected a finite number"},
    {"t,x\n1,oops\n2,3\n3,4\n", "line 2: \"x\" is \"oops\""},
    {"t,x,y\n1,2,5%\n2,3,6%\n", "line 2: \"y\" is \"5%\"; expected a finite number with no unit"},
    {"t,x\n1,2\n2,1e39\n", "line 3: \"x\" is \"1e39\""},
    {"t,x\n1,\"1,250\"\n", "line 2: the mark in \"1,250\" could be a decimal one or set off thousands: set decimal_mark"},
    {"date,x\n2031-03-04,1,5\n2031-03-05,2,5\n", "Decimal commas need semicolons"},
    {"t,x,y\n1,2,3\n2,3,4\n3,4\n", "line 4: \"3,4\" has 2 fields; expected 3"},
    {"d,x\n2031-02-30,1\n2031-03-01,2\n2031-03-02,3\n", "line 2: the time in \"d\" is \"2031-02-30\""},
    {"d,x\n2031-03-01,1\n,2\n2031-03-03,3\n", "line 3: \",2\" has no time"},
    {"d,x\n2031-03-01 10:00,1\n2031-03-01 11:00Z,2\n", "a zone to all or to none"},
    {"d,x\n01/02/2031,1\n02/02/2031,2\n", "line 2: \"01/02/2031\" could have the day first or the month first, and no other row settles it: set date_order"},
    {"d,x\n13/02/2031,1\n02/14/2031,2\n", "line 3: \"02/14/2031\" is no date with the day first, and line 2"},
    {"d,x\n13/02/2031,1\n", "change date_order from mdy", {.date_order = "mdy"}},
    {"d,site,x\n2031-03-04,a,1\n2031-03-04,b,2\n", "lines 2 and 3 have different values for 2031-03-04"},
    {"d,x\n2031-03-04 10:00:00,1\n2031-03-04 10:00:01,2\n2031-03-04 10:00:02,2\n9031-03-04 10:00:03,3\n", "to 9031-03-04 10:00:03 on line 5: mend a wrong time"},
    {"t,x\n0,1\n10,2\n20,3\n25,3\n30,4\n40,5\n50,5\n60,5\n", "line 5: 25 lies between the usual steps of 10"},
    {"t,x\n0,1\n", "time_step is \"1h\"; expected row, or a number", {.time_step = "1h"}},
    {"d,x\n2031-03-04,1\n", "time_step is \"5m\"; expected row, or a step such as", {.time_step = "5m"}},
    {"PK\3\4..........................[Content_Types].xml", "it is a spreadsheet's workbook; save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0\xa1\xb1", "save the sheet as CSV"},
};

/* With NULL, the text is no time. */
static const struct {
    const char *text, *iso;
} moments[] = {
    {"4-Mar-31", "2031-03-04"}, {"Tuesday, March 4th, 2031", "2031-03-04"}, {"4 Sept. 1969", "1969-09-04"},
    {"04.03.2031, 12:05 AM", "2031-03-04 00:05"}, {"4/3/69 12:05:09\u202fPM", "1969-03-04 12:05:09"},
    {"2031\u5e743\u67084\u65e5", "2031-03-04"}, {"2031030423", "2031-03-04 23:00"}, {"20310304T235910Z", "2031-03-04 23:59:10Z"},
    {"Tue, 04 Mar 2031 10:00:00 GMT", "2031-03-04 10:00Z"}, {"4.3.2031 18.05.10", "2031-03-04 18:05:10"}, {"4.3.2031 18.50"},
    {"2031 3 4 5 6", "2031-03-04 05:06"},
    {"2031-03", "2031-03-01"}, {"3/2031", "2031-03-01"}, {"Mar-31", "2031-03-01"}, {"2031 Mar", "2031-03-01"},
    {"2031M03", "2031-03-01"}, {"203103", "2031-03-01"}, {"2031Q4", "2031-10-01"}, {"Q2 2031", "2031-04-01"},
    {"2031-03-03/2031-03-09", "2031-03-03"}, {"2031-03-03/"}, {"2031-03-03/09"}, {"2031-03-03/2031-03-09 x"},
    {"2031-W01", "2030-12-30"}, {"2031.3"}, {"2031"}, {"2031Q5"}, {"29/2/2031"}, {"4/3"}, {"13:00 PM"}, {"Mar 2031 10:00"}, {""},
};
// clang-format on

START_TEST(a_file_gives_its_grid)
{
    const outcome o = load(mt_scratch_write("s.csv", readable[_i].text), readable[_i].options, NULL, 0);
    mt_assert_ok(o.status, o.err);
    ck_assert_str_eq(o.grid, readable[_i].grid);
    ck_assert_msg(!readable[_i].notice || strstr(o.notices, readable[_i].notice), "%s", o.notices);
}
END_TEST

START_TEST(a_doubtful_file_is_refused_with_the_cause)
{
    const outcome o = load(mt_scratch_write("s.csv", refused[_i].text), refused[_i].options, NULL, 0);
    mt_assert_fails(o.status, o.err, MT_BAD_INPUT, refused[_i].message);
    ck_assert_ptr_nonnull(strstr(o.err.message, "s.csv: "));
}
END_TEST

START_TEST(a_written_date_is_the_iso_one)
{
    double seconds = 0;
    const mt_moment m = mt_read_moment(moments[_i].text, MT_DAY_FIRST);
    ck_assert_int_eq(m.form, moments[_i].iso ? mt_parse_time(moments[_i].iso, &seconds) : MT_NO_TIME);
    ck_assert(!moments[_i].iso || m.seconds == seconds);
}
END_TEST

START_TEST(the_hour_that_comes_twice_gets_its_mean)
{
    const outcome o =
        load(mt_source_path("tests/fixtures/series-hours.csv"), (mt_series_options){0}, NULL, 0);
    mt_assert_ok(o.status, o.err);
    ck_assert_str_eq(
        o.grid, "load temp|2021-10-30 23:00:00 1250.5 7.5|2021-10-31 00:00:00 1190 7|"
                "2021-10-31 01:00:00 980.25 nan|2021-10-31 02:00:00 945 6.25|2021-10-31 03:00:00 nan -0.5|"
                "2021-10-31 04:00:00 nan nan|2021-10-31 05:00:00 1020 5.75|2021-10-31 06:00:00");
    ck_assert_ptr_nonnull(strstr(o.notices, "daylight saving ends, and get the mean of both rows: 1"));
}
END_TEST

START_TEST(wanted_columns_are_matched_by_name)
{
    const char *path = mt_scratch_write("s.csv", "t,B,new,a,site\n1,2,oops,4,x\n2,5,6,,x\n");
    outcome o = load(path, (mt_series_options){.ignore_columns = "gone"}, (const char *[]){"a", "b"}, 2);
    ck_assert_str_eq(o.grid, "a b|1 4 2|2 nan 5|3");
    ck_assert_ptr_nonnull(strstr(o.notices, "not trained with are ignored: \"new\""));
    o = load(path, (mt_series_options){0}, (const char *[]){"a", "c"}, 2);
    mt_assert_fails(o.status, o.err, MT_BAD_INPUT, "has no column \"c\"");
    o = load(path, (mt_series_options){0}, (const char *[]){"site"}, 1);
    mt_assert_fails(o.status, o.err, MT_BAD_INPUT, "line 2: \"site\" is \"x\"");
}
END_TEST

START_TEST(a_listed_name_may_hold_commas)
{
    const char *const names[] = {"cost", "cost, net", "x", "X"};
    int64_t found[MT_COUNT(names)], count = 0;
    mt_error err;
    mt_assert_ok(mt_find_columns(names, 4, "key", "X, cost, net,COST", found, &count, &err), err);
    ck_assert(count == 3 && found[0] == 3 && found[1] == 1 && found[2] == 0);
    mt_assert_fails(mt_find_columns(names, 4, "key", "x,x", found, &count, &err), err, MT_BAD_INPUT,
                    "key names \"x\" twice");
}
END_TEST

Suite *mt_test_suite(void)
{
    Suite *suite = suite_create("series");
    TCase *tests = tcase_create("series");
    tcase_add_loop_test(tests, a_file_gives_its_grid, 0, MT_COUNT(readable));
    tcase_add_loop_test(tests, a_doubtful_file_is_refused_with_the_cause, 0, MT_COUNT(refused));
    tcase_add_loop_test(tests, a_written_date_is_the_iso_one, 0, MT_COUNT(moments));
    tcase_add_test(tests, the_hour_that_comes_twice_gets_its_mean);
    tcase_add_test(tests, wanted_columns_are_matched_by_name);
    tcase_add_test(tests, a_listed_name_may_hold_commas);
    suite_add_tcase(suite, tests);
    return suite;
}
