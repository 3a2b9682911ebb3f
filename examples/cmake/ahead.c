#include <stdio.h>

#include "heat.h"

enum { H = 48, W = 64 };
static float u[H][W];

int main(void) {
    u[H / 2][W / 2] = 1000;
    const int status = heat(H, W, &u[0][0], 10, 0.2f, &u[0][0]);
    if (status != 0) {
        fprintf(stderr, "heat: %s\n", heat_message(status));
        return 1;
    }
    printf("centre = %.2f\n", u[H / 2][W / 2]);
    return 0;
}
