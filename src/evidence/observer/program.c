#include "program.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* Linux follows as many scripts that interpret scripts, and reads as much of each. */
enum { MOST_INTERPRETERS = 5, FIRST_LINE_BYTES = 256 };
enum { MOST_SEGMENTS = 32, MOST_DYNAMIC_ENTRIES = 128 };

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Dyn) elf_dynamic;

/* The linker puts this at the start of the file that holds this code. */
extern const elf_header __ehdr_start __attribute__((visibility("hidden")));

struct elf {
    int fd;
    elf_segment segments[MOST_SEGMENTS]; /* those past the last are PT_NULL */
};

static bool is_folder(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && close(fd) == 0;
}

const char *program_find(const char *name, const char *folders, char found[PATH_MAX])
{
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");
        if (length + strlen(name) + sizeof "/" <= PATH_MAX) {
            stpcpy(stpcpy(mempcpy(found, at, length), length ? "/" : ""), name);
            if (access(found, X_OK) == 0 && !is_folder(found))
                return found;
        }
        at += length;
        if (!*at)
            return NULL;
    }
}

static bool text_at_contains(const struct elf *elf, size_t offset, const char *part)
{
    char text[2 * FIRST_LINE_BYTES] = "";
    return pread(elf->fd, text, sizeof text - 1, (off_t)offset) > 0 && strstr(text, part);
}

static const elf_segment *segment_of_type(const struct elf *elf, unsigned type)
{
    for (const elf_segment *one = elf->segments; one < elf->segments + MOST_SEGMENTS; one++)
        if (one->p_type == type)
            return one;
    return NULL;
}

static size_t offset_of_address(const struct elf *elf, size_t address)
{
    for (const elf_segment *one = elf->segments; one < elf->segments + MOST_SEGMENTS; one++)
        if (one->p_type == PT_LOAD && address - one->p_vaddr < one->p_filesz)
            return address - one->p_vaddr + one->p_offset;
    return 0;
}

/* A static program has no loader, and musl's is ld-musl. */
static bool is_loaded_by_glibc(const struct elf *elf)
{
    const elf_segment *loader = segment_of_type(elf, PT_INTERP);
    return loader && (text_at_contains(elf, loader->p_offset, "/ld-linux") ||
                      text_at_contains(elf, loader->p_offset, "/ld64.so"));
}

static size_t first_value(const elf_dynamic *entries, long tag)
{
    while (entries->d_tag != DT_NULL && entries->d_tag != tag)
        entries++;
    return entries->d_un.d_val;
}

/* AddressSanitizer's runtime ends the program unless it is the first library. */
static bool starts_with_asan(const struct elf *elf)
{
    const elf_segment *dynamic = segment_of_type(elf, PT_DYNAMIC);
    elf_dynamic entries[MOST_DYNAMIC_ENTRIES + 1] = {0};
    if (!dynamic ||
        pread(elf->fd, entries, sizeof entries - sizeof *entries, (off_t)dynamic->p_offset) <= 0)
        return false;
    size_t name = first_value(entries, DT_STRTAB) + first_value(entries, DT_NEEDED);
    return text_at_contains(elf, offset_of_address(elf, name), "asan");
}

static bool elf_takes_library(int fd, const elf_header *header)
{
    struct elf elf = {.fd = fd};
    size_t size = header->e_phnum * sizeof *elf.segments;
    return header->e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] &&
           header->e_machine == __ehdr_start.e_machine && size <= sizeof elf.segments &&
           pread(fd, elf.segments, size, (off_t)header->e_phoff) == (ssize_t)size &&
           is_loaded_by_glibc(&elf) && !starts_with_asan(&elf);
}

static bool takes_library(const char *path, int interpreters)
{
    union {
        elf_header header;
        char line[FIRST_LINE_BYTES + 1];
    } start = {.line = ""};
    if (interpreters > MOST_INTERPRETERS || access(path, X_OK) != 0)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    bool is_read = pread(fd, start.line, FIRST_LINE_BYTES, 0) > 0;
    bool is_elf = memcmp(start.line, ELFMAG, SELFMAG) == 0;
    bool takes = is_elf && elf_takes_library(fd, &start.header);
    close(fd);
    if (is_elf || !is_read)
        return takes;
    /* execvp() gives a script that names no interpreter to the shell. */
    if (memcmp(start.line, "#!", 2) != 0)
        return takes_library("/bin/sh", interpreters + 1);
    char *interpreter = start.line + 2 + strspn(start.line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return takes_library(interpreter, interpreters + 1);
}

bool program_takes_library(const char *path)
{
    return takes_library(path, 0);
}
