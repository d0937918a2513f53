/* Runs a fuzz target once on each file named, so that any compiler can replay the corpus. */
#include "fuzz.h"

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rbe");
        REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
        long size = ftell(file);
        REQUIRE(size > 0 && fseek(file, 0, SEEK_SET) == 0);
        /* No byte to spare, so that ASan sees a read past the end. */
        AUTO_FREE uint8_t *data = xmalloc((size_t)size);
        REQUIRE(fread(data, (size_t)size, 1, file) == 1);
        fclose(file);
        LLVMFuzzerTestOneInput(data, (size_t)size);
    }
    printf("%s: replayed %d inputs\n", argv[0], argc - 1);
    return 0;
}
