/* An injection library for NVTX 2 and 3. Each library with NVTX's header initialises it anew. */
#include <sys/param.h>

#include "../region/names.h"
#include "markers.h"

/* From NVTX's interface for tools. */
enum { EXPORT_TABLE_CALLBACKS = 1, MODULE_CORE = 1, MODULE_CORE2 = 5 };
enum { MESSAGE_ASCII = 1, MESSAGE_UNICODE, MESSAGE_REGISTERED };

struct nvtx_callbacks {
    size_t size;
    int (*get_table)(int module, void ****table, unsigned *size);
};

/* nvtxEventAttributes_t. The handles of domains and strings are ours to define. */
struct nvtx_event {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    union {
        const char *ascii;
        const wchar_t *unicode;
        metrihost_handle registered;
    };
};

struct nvtx_name {
    char text[CALL_LONGEST_NAME + 1];
};

/* Whatever the locale. */
static const char *to_utf8(struct nvtx_name *name, const wchar_t *wide)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    char *end = name->text;
    for (; wide && *wide && end + 4 < name->text + sizeof name->text; wide++) {
        uint32_t code = (uint32_t)*wide > 0x10ffff ? 0xfffd : (uint32_t)*wide;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *end++ = (char)(leads[more] | code >> 6 * more);
        while (more--)
            *end++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    *end = '\0';
    return name->text;
}

static const char *message_of(struct nvtx_name *buffer, const struct nvtx_event *event)
{
    if (!event || event->size < sizeof *event)
        return NULL;
    switch (event->message_type) {
    case MESSAGE_ASCII:
        return event->ascii;
    case MESSAGE_UNICODE:
        return to_utf8(buffer, event->unicode);
    case MESSAGE_REGISTERED:
        return event->registered ? event->registered->text : NULL;
    default:
        return NULL;
    }
}

/* PyTorch's emit_nvtx numbers each call of an operator, which would give each its own path. */
static size_t length_without_serial(const char *message)
{
    const char *comma = message;
    while (*(comma = strchrnul(comma, ',')) && strncmp(comma, ", seq = ", 8) != 0 &&
           strncmp(comma, ", op_id = ", 10) != 0)
        comma++;
    return (size_t)(comma - message);
}

/* In a domain, the name is "DOMAIN:MESSAGE". */
static void begin(uint64_t tag, metrihost_handle domain, const char *message)
{
    message = marker_name(message);
    size_t length = length_without_serial(message);
    struct nvtx_name name;
    if (domain) {
        char *end = mempcpy(name.text, domain->text, MIN(domain->length, CALL_LONGEST_NAME / 2));
        *end++ = ':';
        end = mempcpy(end, message, MIN(length, (size_t)(name.text + CALL_LONGEST_NAME - end)));
        message = name.text;
        length = (size_t)(end - name.text);
    }
    metrihost_adapter_begin(tag, message, length, CALL_REGION, NULL);
}

/*
 * A range may be ended on any thread, but only its own can close its call. So others leave its id
 * here, and each thread looks at the new ones at its next range.
 */
enum { MOST_POSTED = 1024 };
static _Atomic uint64_t posted[MOST_POSTED], posted_count;
static __thread uint64_t posted_seen;

static void end_posted(void)
{
    uint64_t count = atomic_load_explicit(&posted_count, memory_order_acquire);
    if (!count)
        return;
    for (posted_seen = MAX(posted_seen, count - MIN(count, MOST_POSTED)); posted_seen < count;
         posted_seen++) {
        uint64_t tag = marker_tag(TOOL_NVTX_START, posted[posted_seen % MOST_POSTED]);
        if (metrihost_adapter_count(tag))
            metrihost_adapter_end(tag);
    }
}

static void post_end(uint64_t id)
{
    static _Atomic uint64_t taken;
    uint64_t place = taken++;
    posted[place % MOST_POSTED] = id;
    posted_count++;
    if (place == 0)
        metrihost_adapter_warn("an NVTX range was ended on a thread where it was not open; such a "
                               "range counts as lasting until its own thread's next range");
}

/* Each domain has a stack of its own. Both give the range's level in it, from 0. */
static int push(metrihost_handle domain, const char *message)
{
    uint64_t tag = marker_tag(TOOL_NVTX_PUSH, (uintptr_t)domain);
    end_posted();
    int level = (int)metrihost_adapter_count(tag);
    begin(tag, domain, message);
    return level;
}

static int domain_pop(metrihost_handle domain)
{
    uint64_t tag = marker_tag(TOOL_NVTX_PUSH, (uintptr_t)domain);
    end_posted();
    if (metrihost_adapter_end(tag))
        return (int)metrihost_adapter_count(tag);
    metrihost_adapter_warn("an nvtxRangePop is ignored: its thread had no open range");
    return -1;
}

static uint64_t start(metrihost_handle domain, const char *message)
{
    /* Threads take their ids in blocks, so that they share no cache line. None is 0. */
    enum { BLOCK = 4096 };
    static _Atomic uint64_t blocks;
    static __thread uint64_t id;
    if (id % BLOCK == 0)
        id = blocks++ * BLOCK;
    id++;
    end_posted();
    begin(marker_tag(TOOL_NVTX_START, id), domain, message);
    return id;
}

static void end(uint64_t id)
{
    end_posted();
    if (id && !metrihost_adapter_end(marker_tag(TOOL_NVTX_START, id)))
        post_end(id);
}

static int domain_push(metrihost_handle domain, const struct nvtx_event *event)
{
    struct nvtx_name buffer;
    return push(domain, message_of(&buffer, event));
}

static int push_event(const struct nvtx_event *event)
{
    return domain_push(NULL, event);
}

static int push_ascii(const char *message)
{
    return push(NULL, message);
}

static int push_wide(const wchar_t *message)
{
    struct nvtx_name buffer;
    return push(NULL, to_utf8(&buffer, message));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static uint64_t domain_start(metrihost_handle domain, const struct nvtx_event *event)
{
    struct nvtx_name buffer;
    return start(domain, message_of(&buffer, event));
}

static uint64_t start_event(const struct nvtx_event *event)
{
    return domain_start(NULL, event);
}

static uint64_t start_ascii(const char *message)
{
    return start(NULL, message);
}

static uint64_t start_wide(const wchar_t *message)
{
    struct nvtx_name buffer;
    return start(NULL, to_utf8(&buffer, message));
}

static void domain_end(metrihost_handle domain, uint64_t id)
{
    end(id);
}

static metrihost_handle keep_ascii(const char *text)
{
    return metrihost_handle_for(marker_name(text));
}

static metrihost_handle keep_wide(const wchar_t *text)
{
    struct nvtx_name buffer;
    return keep_ascii(to_utf8(&buffer, text));
}

static metrihost_handle register_ascii(metrihost_handle domain, const char *text)
{
    return keep_ascii(text);
}

static metrihost_handle register_wide(metrihost_handle domain, const wchar_t *text)
{
    return keep_wide(text);
}

/* NVTX makes the calls that are not here do nothing. */
static const struct {
    int module;
    unsigned id;
    void *function;
} callbacks[] = {
    {MODULE_CORE, 4, start_event},      /* nvtxRangeStartEx */
    {MODULE_CORE, 5, start_ascii},      /* nvtxRangeStartA */
    {MODULE_CORE, 6, start_wide},       /* nvtxRangeStartW */
    {MODULE_CORE, 7, end},              /* nvtxRangeEnd */
    {MODULE_CORE, 8, push_event},       /* nvtxRangePushEx */
    {MODULE_CORE, 9, push_ascii},       /* nvtxRangePushA */
    {MODULE_CORE, 10, push_wide},       /* nvtxRangePushW */
    {MODULE_CORE, 11, pop},             /* nvtxRangePop */
    {MODULE_CORE2, 2, domain_start},    /* nvtxDomainRangeStartEx */
    {MODULE_CORE2, 3, domain_end},      /* nvtxDomainRangeEnd */
    {MODULE_CORE2, 4, domain_push},     /* nvtxDomainRangePushEx */
    {MODULE_CORE2, 5, domain_pop},      /* nvtxDomainRangePop */
    {MODULE_CORE2, 10, register_ascii}, /* nvtxDomainRegisterStringA */
    {MODULE_CORE2, 11, register_wide},  /* nvtxDomainRegisterStringW */
    {MODULE_CORE2, 12, keep_ascii},     /* nvtxDomainCreateA */
    {MODULE_CORE2, 13, keep_wide},      /* nvtxDomainCreateW */
};

/* 0 declines. */
EXPORTED int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    const struct nvtx_callbacks *nvtx = get_export_table(EXPORT_TABLE_CALLBACKS);
    if (!metrihost_is_active() || !nvtx || nvtx->size < sizeof *nvtx)
        return 0;
    for (size_t i = 0; i < sizeof callbacks / sizeof *callbacks; i++) {
        void ***table;
        unsigned size;
        unsigned id = callbacks[i].id;
        if (nvtx->get_table(callbacks[i].module, &table, &size) && id < size && table[id])
            *table[id] = callbacks[i].function;
    }
    return 1;
}
