#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "plugins/meter/line.h"

static void lines_give_their_reading_or_none(void **state)
{
    static const struct {
        const char *spec, *line;
        double reading;
    } cases[] = {
        {"m:W", "45.2", 45.2},
        {"m:W", "+4.520E+01", 45.2},
        {"m:W", "2027-01-02T12:00:01+01:00 45.2", 45.2},
        {"m:W", "1798911001.5,45.2", 45.2},
        {"m:W", "Pwr Consumption | 77h | ok | 7.1 | 168 Watts", 168},
        {"m:W", "PS1 Input Power | 120.000 | Watts | ok | na", 120},
        {"m:W", "230.1V 0.2A 45,2W", 45.2},
        {"m:W", "V=230 W=45 A=0.2", 45},
        {"m:W", "P = 1.2 kW", 1200},
        {"m:W", "{\"id\":0,\"apower\":45.2,\"voltage\":230}", 45.2},
        {"m:W", "{\"ApparentPower\":60,\"Power\":45,\"Total\":3.1}", 45},
        {"m:kWh", "{\"TotalStartTime\":\"2027-01-02T12:00:01\",\"Total\":3.1}", 3.1},
        {"m:W@load", "{\"pv\":3,\"load\":45.2}", 45.2},
        {"m:dW@4", "#d,-,18,452,2301,_;", 452},
        {"m:degC", "temp=48.3'C", 48.3},
        {"m:J", "8123456 J 1798911001000000 us", 8123456},
        {"m:W", "1,234 W", NAN},
        {"m:W", "45,2", NAN},
        {"m:W", "230 45", NAN},
        {"m:W", "230.1 V", NAN},
        {"m:W", "power: 230.1 V", NAN},
        {"m:W", "error 42", NAN},
        {"m:W", "nan", NAN},
        {"m:W", "10.0.0.7", NAN},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct meter_spec spec;
        assert_null(meter_spec_parse(&spec, cases[i].spec, strlen(cases[i].spec)));
        double reading = NAN;
        bool found = line_read(&(struct line_reader){.spec = &spec}, cases[i].line, &reading);
        if (found ? !(fabs(reading - cases[i].reading) < 1e-9) : !isnan(cases[i].reading))
            fail_msg("'%s' gave %g", cases[i].line, reading);
    }
}

static void only_lines_like_the_first_count(void **state)
{
    struct meter_spec spec;
    meter_spec_parse(&spec, "m:W", 3);
    struct line_reader reader = {.spec = &spec};
    double reading;
    assert_true(line_read(&reader, "PS1 Power | 120 Watts", &reading));
    assert_false(line_read(&reader, "PS2 Power | 90 Watts", &reading));
    assert_true(line_read(&reader, "PS1 Power | 121 Watts", &reading));
    assert_string_equal(reader.other_label, "PS2 Power");

    reader = (struct line_reader){.spec = &spec};
    assert_true(line_read(&reader, "Sun Jan 31 23:59:59 2027 45 W", &reading));
    assert_true(line_read(&reader, "Mon Feb  1 00:00:00 2027 46 W", &reading));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_give_their_reading_or_none),
                                       cmocka_unit_test(only_lines_like_the_first_count)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
