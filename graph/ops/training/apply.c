/* The optimisers' ops. */
#include "base/clones.h"
#include "graph/ops/training/optimizer.h"
#include "graph/ops/variables/variable.h"

#include <tgmath.h>

#define real float
#define RULE(name) name##_f32
#include "graph/ops/training/rules.h"
#undef real
#undef RULE

#define real double
#define RULE(name) name##_f64
#include "graph/ops/training/rules.h"

/* Of a rule whose scalars begin with the rate, l1 and l2. */
static tr_status *check_penalties(const tr_descent *step) {
    const double rate = step->scalars[0], l1 = step->scalars[1], l2 = step->scalars[2];
    if (!(rate > 0 || (step->option && rate == 0))) return tr_invalid("lr must be positive");
    return l1 >= 0 && l2 >= 0 ? NULL : tr_invalid("l1 and l2 must not be negative");
}

static tr_status *check_power(const tr_descent *step, double power) {
    return power <= 0 ? check_penalties(step) : tr_invalid("lr_power must not be positive");
}

static tr_status *check_ftrl(const tr_descent *step) {
    return check_power(step, step->scalars[3]);
}

static tr_status *check_shrinking_ftrl(const tr_descent *step) {
    return step->scalars[3] >= 0 ? check_power(step, step->scalars[4])
                                 : tr_invalid("l2_shrinkage must not be negative");
}

/* Its loops, the count of its variables and the place of its gradient. */
#define LOOPS(name, slots, gradient) name##_f32, name##_f64, .slot_count = slots, .gradient_input = gradient

static const tr_optimizer gradient_descent = {LOOPS(gradient_descent, 1, 2)};
static const tr_optimizer proximal_descent = {LOOPS(proximal_descent, 1, 4)};
static const tr_optimizer momentum = {LOOPS(momentum, 2, 3), .option = "use_nesterov"};
static const tr_optimizer keras_momentum = {LOOPS(keras_momentum, 2, 3), .option = "use_nesterov"};
static const tr_optimizer adagrad = {LOOPS(adagrad, 2, 3), .option = "update_slots"};
static const tr_optimizer adagrad_v2 = {LOOPS(adagrad, 2, 4), .option = "update_slots"};
static const tr_optimizer proximal_adagrad = {LOOPS(proximal_adagrad, 2, 5), .check = check_penalties};
static const tr_optimizer dual_averaging = {LOOPS(dual_averaging, 3, 3)};
static const tr_optimizer adadelta = {LOOPS(adadelta, 3, 6)};
static const tr_optimizer adam = {LOOPS(adam, 3, 9), .option = "use_nesterov"};
static const tr_optimizer amsgrad = {LOOPS(adam, 4, 10)};
static const tr_optimizer adamax = {LOOPS(adamax, 3, 8)};
static const tr_optimizer rms_prop = {LOOPS(rms_prop, 3, 7)};
static const tr_optimizer centred_rms_prop = {LOOPS(rms_prop, 4, 8)};
static const tr_optimizer ftrl = {LOOPS(ftrl, 3, 3), .option = "multiply_linear_by_lr", .check = check_ftrl};
static const tr_optimizer shrinking_ftrl = {LOOPS(shrinking_ftrl, 3, 3), .option = "multiply_linear_by_lr",
                                            .check = check_shrinking_ftrl};
static const tr_optimizer add_sign = {LOOPS(add_sign, 2, 6)};
static const tr_optimizer power_sign = {LOOPS(power_sign, 2, 6)};

/* Each optimiser's inputs, given the type of its variables and the inputs that carry its gradient. */
#define DESCENT(V, G) "var: " V "; alpha: T; " G
#define PROXIMAL_DESCENT(V, G) "var: " V "; alpha: T; l1: T; l2: T; " G
#define MOMENTUM(V, G) "var: " V "; accum: " V "; lr: T; " G "; momentum: T"
#define ADAGRAD(V, G) "var: " V "; accum: " V "; lr: T; " G
#define ADAGRAD_V2(V, G) ADAGRAD(V, "epsilon: T; " G)
#define PROXIMAL_ADAGRAD(V, G) ADAGRAD(V, "l1: T; l2: T; " G)
#define DUAL_AVERAGING(V, G)                                                                                 \
    "var: " V "; gradient_accumulator: " V "; gradient_squared_accumulator: " V "; " G                       \
    "; lr: T; l1: T; l2: T; global_step: int64"
#define ADADELTA(V, G) "var: " V "; accum: " V "; accum_update: " V "; lr: T; rho: T; epsilon: T; " G
#define MOMENTS(V, more) "var: " V "; m: " V "; v: " V "; " more "; lr: T; beta1: T; beta2: T; epsilon: T; "
#define ADAM(V, G) MOMENTS(V, "beta1_power: T; beta2_power: T") G
#define AMSGRAD(V, G) MOMENTS(V, "vhat: " V "; beta1_power: T; beta2_power: T") G
#define ADAMAX(V, G) MOMENTS(V, "beta1_power: T") G
#define SQUARES(V) "; ms: " V "; mom: " V "; lr: T; rho: T; momentum: T; epsilon: T; "
#define RMS_PROP(V, G) "var: " V SQUARES(V) G
#define CENTRED_RMS_PROP(V, G) "var: " V "; mg: " V SQUARES(V) G
#define LEADER(V, G) "var: " V "; accum: " V "; linear: " V "; " G "; lr: T; l1: T; l2: T; "
#define FTRL(V, G) LEADER(V, G) "lr_power: T"
#define SHRINKING_FTRL(V, G) LEADER(V, G) "l2_shrinkage: T; lr_power: T"
#define ADD_SIGN(V, G) "var: " V "; m: " V "; lr: T; alpha: T; sign_decay: T; beta: T; " G
#define POWER_SIGN(V, G) "var: " V "; m: " V "; lr: T; logbase: T; sign_decay: T; beta: T; " G

#define NESTEROV "; use_nesterov: bool = false"
#define UPDATE_SLOTS "; update_slots: bool = true"
#define SCALED_LINEAR "; multiply_linear_by_lr: bool = false"

/* A form is its gradient's inputs, the attributes that it adds, and its `run`. */
#define DENSE "grad: T", "", tr_optimizer_run_dense
#define DELTA "delta: T", "", tr_optimizer_run_dense
#define SPARSE "grad: T; indices: Tindices", "; Tindices: {int32, int64}", tr_optimizer_run_sparse

#define ROW(name, type, output, inputs, optimizer, option, gradient, index_attr, run_fn)                     \
    {                                                                                                        \
        name, inputs(type, gradient), output,                                                                \
            "T: {half, bfloat16, float, double}" index_attr "; use_locking: bool = false" option,            \
            TR_CHANGES_VARIABLE(run_fn), .params_size = sizeof(bool), .prepare = tr_optimizer_prepare,       \
                                         .detail = &optimizer                                                \
    }
#define RESOURCE(name, ...) ROW("Resource" name, "resource", NULL, __VA_ARGS__)
#define BOTH(name, ...) ROW(name, "Ref(T)", "out: Ref(T)", __VA_ARGS__), RESOURCE(name, __VA_ARGS__)
#define ALL_FOUR(name, ...)                                                                                  \
    BOTH("Apply" name, __VA_ARGS__, DENSE), BOTH("SparseApply" name, __VA_ARGS__, SPARSE)

static const tr_op ops[] = {
    BOTH("ApplyGradientDescent", DESCENT, gradient_descent, "", DELTA),
    BOTH("ApplyProximalGradientDescent", PROXIMAL_DESCENT, proximal_descent, "", DELTA),
    BOTH("SparseApplyProximalGradientDescent", PROXIMAL_DESCENT, proximal_descent, "", SPARSE),
    ALL_FOUR("Momentum", MOMENTUM, momentum, NESTEROV),
    RESOURCE("ApplyKerasMomentum", MOMENTUM, keras_momentum, NESTEROV, DENSE),
    RESOURCE("SparseApplyKerasMomentum", MOMENTUM, keras_momentum, NESTEROV, SPARSE),
    ALL_FOUR("Adagrad", ADAGRAD, adagrad, UPDATE_SLOTS),
    ALL_FOUR("AdagradV2", ADAGRAD_V2, adagrad_v2, UPDATE_SLOTS),
    ALL_FOUR("ProximalAdagrad", PROXIMAL_ADAGRAD, proximal_adagrad, ""),
    ALL_FOUR("AdagradDA", DUAL_AVERAGING, dual_averaging, ""),
    ALL_FOUR("Adadelta", ADADELTA, adadelta, ""),
    BOTH("ApplyAdam", ADAM, adam, NESTEROV, DENSE),
    RESOURCE("ApplyAdamWithAmsgrad", AMSGRAD, amsgrad, "", DENSE),
    BOTH("ApplyAdaMax", ADAMAX, adamax, "", DENSE),
    ALL_FOUR("RMSProp", RMS_PROP, rms_prop, ""),
    ALL_FOUR("CenteredRMSProp", CENTRED_RMS_PROP, centred_rms_prop, ""),
    ALL_FOUR("Ftrl", FTRL, ftrl, SCALED_LINEAR),
    ALL_FOUR("FtrlV2", SHRINKING_FTRL, shrinking_ftrl, SCALED_LINEAR),
    BOTH("ApplyAddSign", ADD_SIGN, add_sign, "", DENSE),
    BOTH("ApplyPowerSign", POWER_SIGN, power_sign, "", DENSE),
};
TR_REGISTER_OPS(ops);
