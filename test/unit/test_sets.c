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
    return set_load(set, path);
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
    assert_refused("# events a\n", 0, "names no event");
    assert_refused("\xFF\xFE#\0", 4, "save it as UTF-8");

    struct set set;
    assert_int_equal(set_load(&set, "/dev/zero"), -EFBIG);
    assert_int_equal(set_load(&set, "/"), -EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_same_however_it_was_saved),
        cmocka_unit_test(names_the_cause_and_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
