/*
 * Reads each index on stdin, after its size in 32 bits, against the current folder. Prints its stale paths and then END.
 * The index is on the heap, because the sanitizer would miss a read past the end of a mapped file.
 */
#include "../../native/stale.c"

#include <assert.h>
#include <stdlib.h>

int main(void) {
  int project = open(".", O_RDONLY | O_DIRECTORY);
  for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1;) {
    char *index = malloc(size);
    assert(fread(index, 1, size, stdin) == size && index[size - 1] == 0);
    check_slices(&(struct work){.project = project, .index = index, .size = size});
    free(index);
    fwrite("END", 1, sizeof "END", stdout);
    fflush(stdout);
  }
}
