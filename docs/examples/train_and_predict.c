/* Train from a settings file, then print where each scene's ego is predicted to end.
 *
 *   cc train_and_predict.c $(pkg-config --cflags --libs mixtrain) && ./a.out settings.json */
#include <mixtrain.h>
#include <stdio.h>

static mt_status print_end(void *user, const mt_prediction *p, mt_error *err)
{
    (void)user;
    (void)err;
    const float *end = p->values + (p->rows - 1) * p->cols; /* the ego comes first */
    printf("%s ends at %.3f %.3f\n", p->name, end[0], end[1]);
    return MT_OK;
}

int main(int argc, char **argv)
{
    mt_settings *settings = NULL;
    mt_run *run = NULL;
    mt_error err;
    bool ok = mt_settings_create(&settings, &err) == MT_OK &&
              mt_settings_load(settings, argc > 1 ? argv[1] : "settings.json", &err) == MT_OK &&
              mt_run_open(&run, settings, MT_TO_TRAIN, NULL, NULL, &err) == MT_OK;
    while (ok && mt_run_steps_left(run) > 0)
        ok = mt_run_step(run, &err) == MT_OK;
    ok = ok && mt_run_predict(run, print_end, NULL, &err) == MT_OK;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    mt_run_close(run);
    mt_settings_destroy(settings);
    return !ok;
}
