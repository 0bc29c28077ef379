"""CNTF's equations as the paper prints them: one turn, one step and one hop at a time, with nothing packed or fused.

It borrows the parameters of a `Cntf`, and none of its code.
"""

import torch
from torch import sigmoid, softmax, tanh


def encode(model, tokens):
    """Section 3.2."""
    encoder = model.encoder
    if not tokens:
        return torch.zeros(0, encoder.positions.shape[1])
    states = encoder.projection(model.embedding(torch.tensor(tokens))) + encoder.positions[: len(tokens)]
    states = encoder.norm(states)[None]
    for layer in encoder.layers:
        states = layer(states)
    return states[0]


def multi_hop(attention, q, d_s, d_h, bonus=0):
    """Returns the last hop's context and weights, and the new D_S."""
    if not len(d_h):
        return torch.zeros_like(q), torch.zeros(0), d_s
    for hop in attention.hops:
        extra = bonus if hop is attention.hops[-1] else 0
        alpha = softmax(tanh(hop.query(q) + hop.key(d_s)) @ hop.scorer + extra, 0)  # 1, 2
        c = alpha @ d_h  # 3
        s = hop.emulator(c, q)  # 15
        a = softmax(tanh(hop.query(s) + hop.key(d_s)) @ hop.scorer + extra, 0)[:, None]
        forget, add = sigmoid(hop.gates(s)).chunk(2)  # 17, 19
        d_s = d_s * (1 - a * forget) + a * add  # 16, 18
    return c, alpha, d_s


def triple_views(model, triples):
    attention = model.triples.attention

    def vector(triple):
        means = [model.embedding(torch.tensor(part)).mean(0) for part in triple]
        return sum(project(mean) for project, mean in zip(attention.parts, means, strict=True))

    vectors = [vector(triple) for triple in triples]
    return [torch.stack(vectors) @ view for view in attention.views] if triples else []


def triple_hops(q, e, bonus):
    if not e:
        return torch.zeros_like(q), torch.zeros(0)
    for p in range(1, len(e)):
        alpha = softmax(e[p - 1] @ q + (bonus if p == len(e) - 1 else 0), 0)  # 4
        c = alpha @ e[p]  # 5
        q = q + c  # 6
    return c, alpha


def overlap(before, said):
    """How many tokens at the end of `before` are those at the end of `said`."""
    return max(n for n in range(min(len(before), len(said)) + 1) if not n or before[-n:] == said[-n:])


def bonuses(continuation, counts):
    """For the scores, and for the gate."""
    if continuation is None or not counts:
        return 0, torch.zeros(len(counts))
    tables = [torch.cat([torch.zeros(1), table * 10]) for table in (continuation.score, continuation.gate)]
    return [table[[min(count, 3) for count in counts]] for table in tables]


def copy_distribution(alpha, tokens, size):
    return torch.zeros(size).index_add(0, torch.tensor(tokens, dtype=torch.long), alpha)


def gate(head, s, c, alpha, bonus):
    return sigmoid(head.gate(torch.cat([s, c]))[0] + alpha @ bonus)


def turn_distributions(model, turn, reply, past):
    """P(y_t) at each step of `reply`. `past` is a list of (D_S, D_H, tokens), and its next value is returned too."""
    h_d, h_k = encode(model, list(turn.dialogue)), encode(model, list(turn.knowledge))
    window = [*past, (h_d, h_d, list(turn.dialogue))]
    d_s, d_h = (torch.cat([each[part] for each in window]) for part in (0, 1))
    words, known, kb_s = [token for each in window for token in each[2]], list(turn.knowledge), h_k
    s = h_d.mean(0)
    if model.interactive:  # 3.6.1
        earlier = encode(model, list(turn.earlier_knowledge))
        s = multi_hop(model.interactive, earlier.sum(0) / max(len(earlier), 1), h_d, h_d)[0]
    size, distributions, e = model.embedding.num_embeddings, [], triple_views(model, turn.triples)
    for t in range(1, len(reply)):
        said, tails = list(reply[:t]), [list(tail) for _, _, tail in turn.triples]
        s = model.decoder(model.embedding(torch.tensor([said[-1]])), s[None])[1][0]  # 7
        bonus_d = bonuses(model.dialogue.continuation, [overlap(words[:j], said) for j in range(len(words))])
        bonus_k = bonuses(model.knowledge.continuation, [overlap(known[:j], said) for j in range(len(known))])
        begun = [max(n for n in range(len(tail)) if not n or said[-n:] == tail[:n]) for tail in tails]
        bonus_t = bonuses(model.triples.continuation, begun)
        c_d, alpha_d, d_s = multi_hop(model.dialogue.attention, s, d_s, d_h, bonus_d[0])
        c_k, alpha_k, kb_s = multi_hop(model.knowledge.attention, s, kb_s, h_k, bonus_k[0])
        c_t, alpha_t = triple_hops(s, e, bonus_t[0])
        p = softmax(model.output[1](torch.cat([s, c_d, c_k, c_t])), 0)  # 8
        g1 = gate(model.dialogue, s, c_d, alpha_d, bonus_d[1])  # 9
        p = g1 * p + (1 - g1) * copy_distribution(alpha_d, words, size)  # 10
        if known:
            g2 = gate(model.knowledge, s, c_k, alpha_k, bonus_k[1])  # 11
            p = g2 * copy_distribution(alpha_k, known, size) + (1 - g2) * p  # 12
        if tails:
            g3 = gate(model.triples, s, c_t, alpha_t, bonus_t[1])  # 13
            offered = [tail[n] for tail, n in zip(tails, begun, strict=True)]
            p = g3 * copy_distribution(alpha_t, offered, size) + (1 - g3) * p  # 14
        distributions.append(p)
    keys = d_s.detach().split([len(each[2]) for each in window])
    window = [(k, values.detach(), tokens) for k, (_, values, tokens) in zip(keys, window, strict=True)]
    return torch.stack(distributions), window[1 - model.window :] if model.window > 1 else []
