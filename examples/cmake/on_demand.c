#include <stdio.h>
#include <tegula/tegula.h>

enum { H = 48, W = 64 };
static float u[H][W];

int main(int count, char** words) {
    u[H / 2][W / 2] = 1000;
    const int64_t shape[] = {H, W};
    const tegula_array plate = {.data = u, .type = TEGULA_F32, .rank = 2, .shape = shape};

    tegula_program* program = tegula_load(count > 1 ? words[1] : "heat.teg");
    tegula_call* call = tegula_new_call(program, "heat");
    tegula_set_array(call, "u", &plate);
    tegula_set_int(call, "steps", 10);
    tegula_set_result(call, "u", &plate);
    const int status = tegula_run(call);
    if (status == 0) {
        printf("centre = %.2f\n", u[H / 2][W / 2]);
    } else {
        fprintf(stderr, "%s\n", tegula_error());
    }
    tegula_free_call(call);
    tegula_free_program(program);
    return status;
}
