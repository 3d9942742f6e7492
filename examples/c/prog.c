/* Calls the functions of net.mind:
 *
 *     mindc net.mind --emit=static -o libnet.a
 *     cc prog.c libnet.a -o prog
 */
#include <stdio.h>
#include <stdlib.h>

#include "libnet.h"

int main(void) {
    const int64_t batch = 2;
    const float x[] = {1, 2, 3, -4, -5, 6};
    const float w[] = {1, 0, 0, 1, 1, -1};

    int64_t shape[2];
    if (mind_layer_result_shapes(batch, shape) != 0) {
        fprintf(stderr, "%s\n", mind_layer_last_error());
        return 1;
    }
    float *y = malloc(sizeof(float) * shape[0] * shape[1]);
    if (y == NULL) {
        perror("malloc");
        return 1;
    }
    if (mind_layer(batch, x, w, 1.5f, y) != 0) {
        fprintf(stderr, "%s\n", mind_layer_last_error());
        free(y);
        return 1;
    }
    for (int64_t i = 0; i < shape[0]; i++) {
        printf("%g %g\n", y[2 * i], y[2 * i + 1]);
    }
    free(y);

    /* An error comes back as its number. */
    float row[3];
    printf("row 5 gives %d\n", (int)mind_row(batch, x, 5, row));
    return 0;
}
