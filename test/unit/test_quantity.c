#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/quantity.h"

static void prefixes_suit_the_unit(void **state)
{
    static const struct {
        double value;
        const char *unit, *text;
    } cases[] = {
        {0, "s", "0 s"},           {0.0123, "s", "12.30 ms"},    {0.99999, "s", "1.000 s"},
        {7200.4, "s", "7,200 s"},  {1500, "ns", "1.500 us"},     {4320000, "J", "4.320 MJ"},
        {999.99, "W", "1.000 kW"}, {-0.25, "W", "-250.0 mW"},    {512, "B", "512 B"},
        {1023, "B", "1,023 B"},    {3 << 19, "B", "1.500 MiB"},  {1234567, "#", "1,234,567"},
        {0.5, "", "0.5000"},       {45.5, "degC", "45.50 degC"}, {1e300, "", "1.000e+300"},
        {NAN, "J", "-"},           {INFINITY, "J", "-"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(quantity_of(cases[i].value, cases[i].unit).text, cases[i].text);
}

static void rates_have_their_own_units(void **state)
{
    assert_string_equal(quantity_rate(35, "J").text, "35.00 W");
    assert_string_equal(quantity_rate(1.95e9, "ns").text, "195.0 %");
    assert_string_equal(quantity_rate(2.5e9, "#").text, "2.500 G/s");
    assert_string_equal(quantity_rate(0.25, "#").text, "0.2500 /s");
    assert_string_equal(quantity_rate(2048, "B").text, "2.000 KiB/s");
}

static void whole_numbers_keep_every_digit(void **state)
{
    assert_string_equal(quantity_whole(UINT64_MAX, "#").text, "18,446,744,073,709,551,615");
    assert_string_equal(quantity_whole((__int128)((unsigned __int128)1 << 127), "").number,
                        "-170,141,183,460,469,231,731,687,303,715,884,105,728");
}

static void settings_have_no_idle_zeros(void **state)
{
    assert_string_equal(quantity_trimmed(quantity_of(0.01, "s")).text, "10 ms");
    assert_string_equal(quantity_trimmed(quantity_of(2.5, "s")).text, "2.5 s");
    assert_string_equal(quantity_trimmed(quantity_of(3600, "s")).text, "3,600 s");
}

static void only_harmless_text_is_printable(void **state)
{
    AUTO_FREE char *text = printable("a\033[2J\xc2\x9b\x7f\xff é");
    assert_string_equal(text, "a?[2J??\xef\xbf\xbd é");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_suit_the_unit),
        cmocka_unit_test(rates_have_their_own_units),
        cmocka_unit_test(whole_numbers_keep_every_digit),
        cmocka_unit_test(settings_have_no_idle_zeros),
        cmocka_unit_test(only_harmless_text_is_printable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
