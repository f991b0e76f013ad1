#pragma once

/*
 * Opens the definition of our `name`, which exports.map must list. In C it is called our_NAME,
 * since headers define some of these names inline.
 */
#define INTERPOSE(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type our_##name(__VA_ARGS__) __asm__(#name);            \
    type our_##name(__VA_ARGS__)
