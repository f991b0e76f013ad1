#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>
#undef fail

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "record/sets.h"

static int load_bytes(struct set *set, const char *bytes, size_t size)
{
    CLEANUP(files_close) int fd = memfd_create("set", 0);
    assert_int_equal(files_write_all(fd, bytes, size), 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return set_load(set, path, "zen4");
}

static void reads_the_same_however_it_was_saved(void **state)
{
    static const char *const files[] = {
        "format 1\ndescription Two lines\nevents a,cpu/event=1,umask=2/\nderive x = a / 2\n",
        "\xEF\xBB\xBF"
        "description Two\r\ndescription lines\r\n\r\nevents a,cpu/event=1,umask=2/\r\n"
        "derive x = a / 2",
        "# mine\r  Description: Two lines \rEVENTS:\ta, cpu/event=1, umask=2/,  # two\r"
        "derive\xC2\xA0x = a / 2 # half\r",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        CLEANUP(set_free) struct set set;
        assert_int_equal(load_bytes(&set, files[i], strlen(files[i])), 0);
        assert_string_equal(set.description, "Two lines");
        assert_int_equal(set.events.count, 1);
        assert_string_equal(set.events.items[0], "a,cpu/event=1,umask=2/");
        assert_int_equal(set.formulas.count, 1);
        assert_string_equal(set.formulas.items[0], "x = a / 2");
    }
}

static void takes_the_lines_of_its_family(void **state)
{
    static const char file[] = "events a\n"
                               "family intel zen3\nevents b\ncannot it is old\n"
                               "family zen4, zen5\nevents c\ncounts One\n"
                               "family amd\nevents d\ncounts and two\n"
                               "family other\nevents e\n"
                               "family all\nevents f\n";
    CLEANUP(set_free) struct set set;
    assert_int_equal(load_bytes(&set, file, strlen(file)), 0);
    AUTO_FREE char *events = strings_join(&set.events, " ");
    assert_string_equal(events, "a c d f");
    assert_string_equal(set.counts, "One and two");
    assert_string_equal(set.cannot, "");

    static const char elsewhere[] = "events a\nfamily arm\nevents b\n";
    set_free(&set);
    assert_int_equal(load_bytes(&set, elsewhere, strlen(elsewhere)), 0);
    assert_string_equal(set.cannot, "it has no variant for this CPU");
}

static void assert_refused(const char *bytes, size_t size, const char *words)
{
    struct set set;
    assert_true(load_bytes(&set, bytes, size ? size : strlen(bytes)) < 0);
    assert_null(set.events.items);
    assert_string_equal(strstr(fail_message(), words) ? words : fail_message(), words);
}

static void names_the_cause_and_the_line(void **state)
{
    assert_refused("events a\r\n\r\nevnts b\r\n", 0, ":3: a line begins with");
    assert_refused("format 2\nevents a\n", 0, ":1: this metrihost reads sets of format 1");
    assert_refused("events \033[2J\n", 0, "control character");
    assert_refused("family arm\nfamily zen9\n", 0, ":2: there is no family 'zen9'");
    assert_refused("include ../mine\n", 0, "only an installed set");
    assert_refused("cannot\n", 0, "needs a reason");
    assert_refused("# events a\n", 0, "names no event");
    assert_refused("\xFF\xFE#\0", 4, "save it as UTF-8");

    struct set set;
    assert_int_equal(set_load(&set, "/dev/zero", NULL), -EFBIG);
    assert_int_equal(set_load(&set, "/", NULL), -EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_same_however_it_was_saved),
        cmocka_unit_test(takes_the_lines_of_its_family),
        cmocka_unit_test(names_the_cause_and_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
