"""The networks as the papers write them, with nothing folded: the oracle for the fast code.

It reads the real modules' parameters, and uses none of their arithmetic.
"""

import math

import torch
from torch.nn import functional as F


def lrelu(x):
    return F.leaky_relu(x, 0.2) * math.sqrt(2)


def clamp(x, limit):
    return x if limit is None else x.clamp(-limit, limit)


def scaled(weight):
    return weight / math.sqrt(weight[0].numel())


def dense(layer, x, lr=1.0):
    return x @ scaled(layer.weight).T * lr + (0 if layer.bias is None else layer.bias * lr)


def project(layer, content, positions):
    return dense(layer.content, content) + (0 if layer.position is None else dense(layer.position, positions))


def position_code(size, dim):
    line = torch.linspace(-1, 1, size).tolist()
    rates = [10000 ** (-4 * index / dim) for index in range(dim // 4)]
    waves = [[wave(at * rate) for wave in (math.sin, math.cos) for rate in rates] for at in line]
    return torch.tensor([waves[x] + waves[y] for y in range(size) for x in range(size)], dtype=torch.float64)


def attention(layer, x, positions, y, embeddings):
    """Thesis Eq. 6 and 9-13, for tokens x [B, n, C] and components y [B, m, d]."""
    config = layer.config
    root = math.sqrt(x.shape[2] // config.heads)

    def heads(t):
        return t.unflatten(-1, (config.heads, -1)).transpose(-3, -2)

    if config.kind == "centroid":
        where = dense(layer.query.position, positions).expand(len(x), -1, -1)
        elements, keys = heads(torch.cat([dense(layer.query.content, x), where], dim=2)), layer.centroids
        for weight in layer.centroid_weight:
            probabilities = ((elements * weight) @ keys.mT / root).softmax(-1)
            keys = (probabilities / (probabilities.sum(-2, keepdim=True) + 1e-8)).mT @ elements
    else:
        keys = heads(project(layer.component_key, y, embeddings))
        if config.kind == "duplex":
            regions = (keys @ heads(project(layer.token_key, x, positions)).mT / root).softmax(-1)
            keys = regions @ heads(project(layer.token_value, x, positions))
        probabilities = (heads(project(layer.query, x, positions)) @ keys.mT / root).softmax(-1)
    control = dense(layer.output, (probabilities @ heads(dense(layer.value, y))).transpose(1, 2).flatten(2))

    axis = {"instance": 1, "layer": 2}.get(config.norm)
    if axis and config.integration != "mul":
        x = x - x.mean(axis, keepdim=True)
    if axis and config.integration != "add":
        x = x / (x.square().mean(axis, keepdim=True) + 1e-8).sqrt()
    if config.integration == "both":
        gamma, beta = control.chunk(2, dim=2)
        return (1 + gamma) * x + beta, probabilities
    return (x + control if config.integration == "add" else x * (1 + control)), probabilities


def mapping(generator, z):
    config = generator.config.mapping

    def stack(network, x):
        for block in network.blocks:
            y = x
            if block.attention is not None:
                y = attention(block.attention, x, generator.embeddings, x, generator.embeddings)[0]
            y = lrelu(dense(block.first, y, config.lr_multiplier))
            x = F.leaky_relu(dense(block.second, y, config.lr_multiplier) + x, 0.2) if config.residual else y
        return lrelu(dense(network.output, x, config.lr_multiplier))

    z = z / (z.square().mean(2, keepdim=True) + 1e-8).sqrt()
    local = [stack(generator.mapping.local_stack, z[:, :-1])] if generator.config.components else []
    return torch.cat([*local, stack(generator.mapping.global_stack, z[:, -1:])], dim=1)


def blur(x, before, after):
    taps = x.new_tensor([1, 3, 3, 1]) / 8
    padded = F.pad(x, [before, after] * 2)
    return F.conv2d(padded.flatten(0, 1)[:, None], torch.outer(taps, taps)[None, None]).unflatten(0, x.shape[:2])[
        :, :, 0
    ]


def insert_zeros(x):
    return torch.kron(x.contiguous(), x.new_tensor([[4, 0], [0, 0]]))


def modulated_conv(layer, x, w, *, up=False, demodulate=True):
    """StyleGAN2's Eq. 1-3: every sample has its own kernel."""
    results = []
    for sample, latent in zip(x, w[:, -1], strict=True):
        kernel = scaled(layer.weight)
        if layer.style is not None:
            kernel = kernel * dense(layer.style, latent)[:, None, None]
            if demodulate:
                kernel = kernel / (kernel.square().sum((1, 2, 3), keepdim=True) + 1e-8).sqrt()
        if up:
            results.append(F.conv2d(blur(insert_zeros(sample[None]), 3, 2), kernel.flip(2, 3)))
        else:
            results.append(F.conv2d(sample[None], kernel, padding="same"))
    return torch.cat(results)


def synthesis(generator, w_plus):
    """The image, and each layer's probabilities [B, heads, n, m]."""
    config, maps, image, index = generator.config, [], None, 0
    x = generator.synthesis.constant.expand(len(w_plus), -1, -1, -1)
    for block in generator.synthesis.blocks:
        shortcut = x
        for layer in block.layers:
            w, index = w_plus[:, index], index + 1
            x = modulated_conv(layer.conv, x, w, up=layer.size > x.shape[-1])
            if layer.attention is not None:
                positions = position_code(layer.size, layer.positions.shape[1])
                tokens, probabilities = attention(
                    layer.attention, x.flatten(2).mT, positions, w[:, :-1], generator.embeddings
                )
                x = tokens.mT.reshape(x.shape)
                maps.append(probabilities)
            if config.noise:
                x = x + layer.constant_noise * layer.noise_strength
            x = clamp(lrelu(x + layer.bias[:, None, None]), config.clamp)
        if block.skip is not None:
            x = (x + F.conv2d(blur(insert_zeros(shortcut), 2, 1), scaled(block.skip[0].weight))) / math.sqrt(2)
        if block.to_rgb is not None:
            features, style = x, index
            if block.to_rgb.conv is not None:
                features, style = modulated_conv(block.to_rgb.conv, x, w_plus[:, index]), index + 1
            rgb = modulated_conv(block.to_rgb.rgb, features, w_plus[:, style], demodulate=False)
            rgb = clamp(rgb + block.to_rgb.bias[:, None, None], config.clamp)
            image = rgb if image is None else rgb + blur(insert_zeros(image), 2, 1)
    return image, maps


def discriminator(network, image):
    config = network.config

    def conv(layer, x, **geometry):
        return clamp(lrelu(F.conv2d(x, scaled(layer.weight), layer.bias, **geometry)), config.clamp)

    x = conv(network.from_rgb[0], image)
    for index, block in enumerate(network.blocks, start=1):
        y = conv(block.second, blur(conv(block.first, x, padding=1), 2, 2), stride=2)
        if config.architecture == "resnet":
            y = (y + F.conv2d(blur(x, 1, 1), scaled(block.skip[1].weight), stride=2)) / math.sqrt(2)
        if config.architecture == "skip":
            image = blur(image, 1, 1)[:, :, ::2, ::2]
            y = y + conv(network.from_rgb[index], image)
        x = y
    groups = len(x) // config.group_size
    spread = [(x[index % groups :: groups].var(0, correction=0) + 1e-8).sqrt().mean() for index in range(len(x))]
    x = torch.cat([x, torch.stack(spread).view(-1, 1, 1, 1).expand(-1, 1, 4, 4)], dim=1)
    return dense(network.output, lrelu(dense(network.hidden, conv(network.conv, x, padding=1).flatten(1))))[:, 0]
