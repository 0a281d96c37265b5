"""TadGAN: an encoder and a generator, each against a Wasserstein critic, with a cycle-consistency loss."""

import torch
from torch import Tensor, nn

from detectors.core.points import Values
from detectors.members import Member
from detectors.neural.architectures import HIDDEN, LATENT, TadGan, dense
from detectors.neural.network import one_thread
from training.members.history import History
from training.members.neural.loop import Objective, member, reconstruction_error, train

# As in the paper and its reference code.
CRITIC_STEPS = 5  # for each step of the encoder and the generator
PENALTY_WEIGHT = 10.0
CYCLE_WEIGHT = 10.0

MOMENTUM = 0.5  # low, as each side's target keeps moving
LEAST_DEVIATION = 1e-3  # keeps the z-score of a critic that has learned nothing finite


def fit(history: History, epochs: int = 12) -> Member:
    return member("tadgan", learn, history, epochs)


def learn(windows: Values, epochs: int) -> TadGan:
    network = train(TadGan, windows, epochs, objectives=_objectives)
    with torch.no_grad(), one_thread():
        scaled = torch.tensor(windows, dtype=torch.float32) / network.unit
        deviations, means = torch.std_mean(network.evidence(scaled, scaled), dim=0)
    network.means.copy_(means)
    network.deviations.copy_(deviations.clamp(min=LEAST_DEVIATION))
    return network


def _objectives(network: TadGan) -> list[Objective]:
    latent_critic = dense(LATENT, HIDDEN, HIDDEN, 1).to(network.unit.device)

    def noise(windows: Tensor) -> Tensor:
        return torch.randn(len(windows), LATENT).to(windows)  # drawn on the CPU, whose generator is seeded

    def critic_loss(windows: Tensor, _: int) -> Tensor:
        with torch.no_grad():
            generated, codes = network.generator(noise(windows)), network.encoder(windows)
        return _critic_loss(network.critic, windows, generated) + _critic_loss(latent_critic, noise(windows), codes)

    def generator_loss(windows: Tensor, _: int) -> Tensor:
        critic_score = network.critic(network.generator(noise(windows))) + latent_critic(network.encoder(windows))
        return CYCLE_WEIGHT * reconstruction_error(network, windows) - critic_score.mean()

    return [
        Objective([*network.critic.parameters(), *latent_critic.parameters()], critic_loss, CRITIC_STEPS, MOMENTUM),
        Objective([*network.encoder.parameters(), *network.generator.parameters()], generator_loss, 1, MOMENTUM),
    ]


def _critic_loss(critic: nn.Module, real: Tensor, generated: Tensor) -> Tensor:
    """Wasserstein loss, with a gradient penalty between real and generated rows."""
    between = torch.lerp(real, generated, torch.rand(len(real), 1).to(real)).requires_grad_()
    [slopes] = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (critic(generated) - critic(real)).mean() + PENALTY_WEIGHT * (slopes.norm(dim=1) - 1).square().mean()
