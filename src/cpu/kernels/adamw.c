/* adamw.c - one pass over the flat buffers: update the weights, their bf16 copy and their EMA, and clear
 * the gradients. */
#include "cpu/kernels/kernels.h"

static void update_values(const mt_cpu_job *job, mt_range values)
{
    const mt_call *call = job->call;
    const mt_control *control = call->in[0].data;
    const mt_update *update = call->in[1].data;
    const mt_update_factors f = mt_update_factors_of(update, &call->attributes.adamw, control->learning_rate);
    const operand weights = operand_of(&call->out[0]);
    const operand gradients = operand_of(&call->out[1]);
    const operand first = operand_of(&call->out[2]);
    const operand second = operand_of(&call->out[3]);
    const operand ema = operand_of(&call->out[5]);
    const bool usable = mt_is_finite(update->gradient_norm);
    for (int64_t i = values.begin; usable && i < values.end; i += LANES) {
        int64_t count = values.end - i;
        vec g = f.clip_scale * load(gradients, i, count);
        vec m = load(first, i, count);
        vec v = load(second, i, count);
        m += f.first_rate * (g - m);
        v += f.second_rate * (g * g - v);
        vec w =
            f.decay * load(weights, i, count) - f.step * m / (sqrt_of(f.second_correction * v) + f.epsilon);
        store(first, i, count, m);
        store(second, i, count, v);
        store(weights, i, count, w);
        if (call->out[4].cols > 0)
            store(operand_of(&call->out[4]), i, count, w);
        if (call->out[5].cols > 0)
            add_to(ema, i, count, f.ema_rate * (w - load(ema, i, count)));
    }
    clear_values(advanced(gradients, values.begin), values.end - values.begin);
}

void ISA(adamw)(const mt_cpu_job *job)
{
    const mt_control *control = job->call->in[0].data;
    if (control->apply)
        mt_cpu_for(job, mt_values(&job->call->out[0]), mt_cpu_grain(1), update_values);
}
