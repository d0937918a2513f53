/* Files that are built into the binary. */
#pragma once

/* Defines NAME[] and NAME_end[] around the file's bytes. The Makefile lists these files too. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name                       \
            "_end:\n.popsection");                                                                 \
    extern const char(name)[] __attribute__((visibility("hidden"))),                               \
        name##_end[] __attribute__((visibility("hidden")))
