/* The optimisers' update rules. Included once for each `real` type, with RULE naming its functions. */

static inline real RULE(sign)(real x) {
    return (real)((x > 0) - (x < 0));
}

/* Moves a value towards zero, as L1 and L2 penalties do. */
static inline real RULE(shrink)(real value, real rate, real l1, real l2) {
    const real excess = fabs(value) - rate * l1;
    if (l1 > 0) value = excess < 0 ? 0 : copysign(excess, value);
    return value / (1 + l2 * rate);
}

TR_CLONED static void RULE(gradient_descent)(const tr_descent *step) {
    real *var = step->slots[0];
    const real *grad = step->gradient, rate = step->scalars[0];
    for (int64_t i = 0; i < step->count; i++) var[i] -= grad[i] * rate;
}

static void RULE(proximal_descent)(const tr_descent *step) {
    real *var = step->slots[0];
    const real *grad = step->gradient, rate = step->scalars[0], l1 = step->scalars[1], l2 = step->scalars[2];
    for (int64_t i = 0; i < step->count; i++) var[i] = RULE(shrink)(var[i] - grad[i] * rate, rate, l1, l2);
}

TR_CLONED static void RULE(momentum)(const tr_descent *step) {
    real *var = step->slots[0], *accum = step->slots[1];
    const real *grad = step->gradient, rate = step->scalars[0], momentum = step->scalars[1];
    const bool nesterov = step->option;
    for (int64_t i = 0; i < step->count; i++) {
        const real g = grad[i], velocity = accum[i] * momentum + g;
        accum[i] = velocity;
        var[i] -= nesterov ? g * rate + velocity * momentum * rate : velocity * rate;
    }
}

TR_CLONED static void RULE(keras_momentum)(const tr_descent *step) {
    real *var = step->slots[0], *accum = step->slots[1];
    const real *grad = step->gradient, rate = step->scalars[0], momentum = step->scalars[1];
    const bool nesterov = step->option;
    for (int64_t i = 0; i < step->count; i++) {
        const real push = grad[i] * rate, velocity = accum[i] * momentum - push;
        accum[i] = velocity;
        var[i] += nesterov ? velocity * momentum - push : velocity;
    }
}

/* The first version has no epsilon, which then reads as zero. */
TR_CLONED static void RULE(adagrad)(const tr_descent *step) {
    real *var = step->slots[0], *accum = step->slots[1];
    const real *grad = step->gradient, rate = step->scalars[0], epsilon = step->scalars[1];
    const bool accumulates = step->option;
    for (int64_t i = 0; i < step->count; i++) {
        if (accumulates) accum[i] += grad[i] * grad[i];
        var[i] -= grad[i] * rate / (sqrt(accum[i]) + epsilon);
    }
}

static void RULE(proximal_adagrad)(const tr_descent *step) {
    real *var = step->slots[0], *accum = step->slots[1];
    const real *grad = step->gradient, base_rate = step->scalars[0], l1 = step->scalars[1],
               l2 = step->scalars[2];
    for (int64_t i = 0; i < step->count; i++) {
        accum[i] += grad[i] * grad[i];
        const real rate = base_rate / sqrt(accum[i]);
        var[i] = RULE(shrink)(var[i] - grad[i] * rate, rate, l1, l2);
    }
}

static void RULE(dual_averaging)(const tr_descent *step) {
    real *var = step->slots[0], *sum = step->slots[1], *squares = step->slots[2];
    const real *grad = step->gradient, rate = step->scalars[0], l1 = step->scalars[1], l2 = step->scalars[2];
    const real steps = step->scalars[3];
    for (int64_t i = 0; i < step->count; i++) {
        sum[i] += grad[i];
        squares[i] += grad[i] * grad[i];
        var[i] = -RULE(shrink)(sum[i], steps, l1, 0) * rate / (l2 * steps * rate + sqrt(squares[i]));
    }
}

static void RULE(adadelta)(const tr_descent *step) {
    real *var = step->slots[0], *squares = step->slots[1], *moves = step->slots[2];
    const real *grad = step->gradient, rate = step->scalars[0], rho = step->scalars[1],
               epsilon = step->scalars[2];
    for (int64_t i = 0; i < step->count; i++) {
        squares[i] = squares[i] * rho + grad[i] * grad[i] * (1 - rho);
        const real move = sqrt(moves[i] + epsilon) / sqrt(squares[i] + epsilon) * grad[i];
        var[i] -= move * rate;
        moves[i] = moves[i] * rho + move * move * (1 - rho);
    }
}

/* With a fourth slot it is AMSGrad, which divides by the highest second moment so far. */
TR_CLONED static void RULE(adam)(const tr_descent *step) {
    real *var = step->slots[0], *m = step->slots[1], *v = step->slots[2], *highest = step->slots[3];
    const real *grad = step->gradient, power1 = step->scalars[0], power2 = step->scalars[1];
    const real beta1 = step->scalars[3], beta2 = step->scalars[4], epsilon = step->scalars[5];
    const real rate = (real)step->scalars[2] * sqrt(1 - power2) / (1 - power1);
    const bool nesterov = step->option;
    for (int64_t i = 0; i < step->count; i++) {
        const real g = grad[i], first = m[i] + (g - m[i]) * (1 - beta1);
        real second = v[i] + (g * g - v[i]) * (1 - beta2);
        m[i] = first;
        v[i] = second;
        if (highest) second = highest[i] = highest[i] < second ? second : highest[i];
        var[i] -= (nesterov ? g * (1 - beta1) + beta1 * first : first) * rate / (sqrt(second) + epsilon);
    }
}

static void RULE(adamax)(const tr_descent *step) {
    real *var = step->slots[0], *m = step->slots[1], *v = step->slots[2];
    const real *grad = step->gradient, rate = (real)step->scalars[1] / (1 - (real)step->scalars[0]);
    const real beta1 = step->scalars[2], beta2 = step->scalars[3], epsilon = step->scalars[4];
    for (int64_t i = 0; i < step->count; i++) {
        m[i] += (grad[i] - m[i]) * (1 - beta1);
        v[i] = fmax(beta2 * v[i], fabs(grad[i]));
        var[i] -= rate * (m[i] / (v[i] + epsilon));
    }
}

/* The centred form keeps the gradient's mean too, as its second slot of four. */
TR_CLONED static void RULE(rms_prop)(const tr_descent *step) {
    const bool centred = step->slots[3];
    real *var = step->slots[0], *mean = step->slots[1];
    real *squares = step->slots[1 + centred], *velocity = step->slots[2 + centred];
    const real *grad = step->gradient, rate = step->scalars[0], rho = step->scalars[1];
    const real momentum = step->scalars[2], epsilon = step->scalars[3];
    for (int64_t i = 0; i < step->count; i++) {
        const real g = grad[i];
        real variance = squares[i] += (g * g - squares[i]) * (1 - rho);
        if (centred) {
            mean[i] += (g - mean[i]) * (1 - rho);
            variance -= mean[i] * mean[i];
        }
        velocity[i] = velocity[i] * momentum + g * rate / sqrt(variance + epsilon);
        var[i] -= velocity[i];
    }
}

/* With the option, `linear` is kept multiplied by the rate, which may then be zero. */
static void RULE(follow_leader)(const tr_descent *step, real shrinkage, real power) {
    real *var = step->slots[0], *accum = step->slots[1], *linear = step->slots[2];
    const real *grad = step->gradient, rate = step->scalars[0];
    const real scale = step->option ? rate : 1, divisor = step->option ? 1 : rate;
    const real l1 = (real)step->scalars[1] * scale, l2 = (real)step->scalars[2] * scale;
    for (int64_t i = 0; i < step->count; i++) {
        const real squares = accum[i] + grad[i] * grad[i];
        const real before = power == -0.5 ? sqrt(accum[i]) : pow(accum[i], -power);
        const real after = power == -0.5 ? sqrt(squares) : pow(squares, -power);
        linear[i] += (grad[i] + 2 * shrinkage * var[i]) * scale - (after - before) / divisor * var[i];
        const real pull = copysign(l1, linear[i]) - linear[i];
        var[i] = fabs(linear[i]) > l1 ? pull / (after / divisor + 2 * l2) : 0;
        accum[i] = squares;
    }
}

static void RULE(ftrl)(const tr_descent *step) {
    RULE(follow_leader)(step, 0, step->scalars[3]);
}

static void RULE(shrinking_ftrl)(const tr_descent *step) {
    RULE(follow_leader)(step, step->scalars[3], step->scalars[4]);
}

/* These two scale a step by whether the gradient agrees with its moving average. */
static void RULE(follow_signs)(const tr_descent *step, bool as_power) {
    real *var = step->slots[0], *m = step->slots[1];
    const real *grad = step->gradient, rate = step->scalars[0], base = step->scalars[1];
    const real decay = step->scalars[2], beta = step->scalars[3];
    for (int64_t i = 0; i < step->count; i++) {
        m[i] = m[i] * beta + grad[i] * (1 - beta);
        const real agreement = decay * RULE(sign)(grad[i]) * RULE(sign)(m[i]);
        var[i] -= rate * (as_power ? exp(base * agreement) : base + agreement) * grad[i];
    }
}

static void RULE(add_sign)(const tr_descent *step) {
    RULE(follow_signs)(step, false);
}

static void RULE(power_sign)(const tr_descent *step) {
    RULE(follow_signs)(step, true);
}
