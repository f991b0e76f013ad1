#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/ring.h"

enum { CAPACITY = 1024, RECORDS = 20000, MOST_WORDS = 16 };

static _Alignas(64) unsigned char memory[sizeof(struct ring_memory) + CAPACITY];

static struct ring fresh_ring(void)
{
    memset(memory, 0, sizeof memory);
    return ring_over(memory, CAPACITY);
}

static bool write_words(struct ring *ring, uint32_t value, size_t count)
{
    uint32_t words[MOST_WORDS] = {(uint32_t)(count * sizeof *words)};
    for (size_t i = 1; i < count; i++)
        words[i] = value;
    struct iovec parts[] = {{words, 4}, {words + 1, words[0] - 4}};
    return ring_write(ring, parts, 2);
}

static void *produce(void *ring)
{
    for (uint32_t i = 0; i < RECORDS; i++)
        while (!write_words(ring, i, 2 + 2 * (i % 7)))
            sched_yield();
    return NULL;
}

static void records_cross_threads_whole_and_in_order(void **state)
{
    struct ring consumer = fresh_ring(), producer = consumer;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, produce, &producer), 0);
    for (uint32_t expected = 0; expected < RECORDS; sched_yield()) {
        uint32_t words[50];
        ssize_t size = ring_take(&consumer, words, sizeof words);
        assert_true(size >= 0);
        for (uint32_t *record = words; record < words + size / 4; record += record[0] / 4) {
            assert_int_equal(record[0] / 4, 2 + 2 * (expected % 7));
            assert_int_equal(record[record[0] / 4 - 1], expected++);
        }
    }
    pthread_join(thread, NULL);
    assert_int_equal(ring_waiting(&consumer), 0);
}

static void a_full_ring_refuses_and_overwrites_nothing(void **state)
{
    struct ring consumer = fresh_ring(), producer = consumer;
    for (uint32_t i = 0; i < CAPACITY / 8; i++)
        assert_true(write_words(&producer, i, 2));
    assert_false(write_words(&producer, 999, 2));
    uint32_t words[2];
    assert_int_equal(ring_take(&consumer, words, sizeof words), 8);
    assert_int_equal(words[1], 0);
    assert_true(write_words(&producer, 999, 2));
}

static void damage_is_an_error(void **state)
{
    char buffer[CAPACITY];
    struct ring consumer = fresh_ring();
    consumer.memory->written = 8; /* a record of size 0 */
    assert_int_equal(ring_take(&consumer, buffer, sizeof buffer), -EBADMSG);
    consumer.memory->written = UINT64_C(1) << 40;
    assert_int_equal(ring_take(&consumer, buffer, sizeof buffer), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_cross_threads_whole_and_in_order),
        cmocka_unit_test(a_full_ring_refuses_and_overwrites_nothing),
        cmocka_unit_test(damage_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
