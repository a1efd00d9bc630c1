"""vLLM's own CPU platform, with its C++ kernels (csrc/cpu) restated in PyTorch.

With TRITON_INTERPRET=1 it uses vLLM's GPU model runner, which is slower and can speculate.
"""

import os

import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from vllm.platforms.cpu import CpuPlatform
from vllm.platforms.interface import CpuArchEnum

INTERPRET = os.environ.get("TRITON_INTERPRET") == "1"


def kernel(function):
    setattr(torch.ops._C, function.__name__, function)


def spans(index, starts):
    starts = starts.tolist()
    return zip(range(len(index)), index.tolist(), starts, starts[1:], strict=False)


@kernel
def init_cpu_memory_env(nodes):
    pass


@kernel
def get_scheduler_metadata(*_):
    return None


@kernel
def cpu_attn_reshape_and_cache(key, value, keys, values, slots, *_):
    rows = (slots >= 0).nonzero()[:, 0]
    block, offset = slots[rows] // keys.shape[2], slots[rows] % keys.shape[2]
    keys[block, :, offset], values[block, :, offset] = key[rows], value[rows]


@kernel
def cpu_attention_with_kv_cache(query, keys, values, out, starts, lengths, scale, causal, alibi, window, table, *_):
    for row, length, start, end in spans(lengths, starts):
        blocks = table[row, : -(-length // keys.shape[2])]
        k, v = (cache[blocks].transpose(0, 1).flatten(1, 2)[None, :, :length] for cache in (keys, values))
        mask = None if end - start == 1 else torch.ones(end - start, length, dtype=bool).tril(length - end + start)
        q = query[start:end].transpose(0, 1)[None]
        out[start:end] = sdpa(q, k, v, mask, scale=scale, enable_gqa=True)[0].transpose(0, 1)


@kernel
def gather_block_table_cpu(table, out, index, counts, padded):
    out[: len(index)], out[len(index) : padded] = table[index], 0


@kernel
def compute_slot_mapping_cpu(table, slots, index, starts, positions, size, enabled, pad):
    slots.fill_(pad)
    for _, req, start, end in spans(index, starts):
        if enabled and req >= 0:
            slots[start:end] = table[req, positions[start:end] // size] * size + positions[start:end] % size


@kernel
def prepare_prefill_inputs_cpu(ids, lookahead, index, starts, tokens, prefill_len, computed):
    for _, req, start, end in spans(index, starts):
        if (done := int(computed[req])) < prefill_len[req]:
            ids[start:end] = tokens[req, done : done + end - start]


@kernel
def get_prompt_logprobs_token_ids_cpu(count, starts, index, computed, tokens):
    ids = torch.zeros(count, dtype=torch.int64)
    for _, req, start, end in spans(index, starts):
        following = tokens[req, int(computed[req]) + 1 :][: end - start]
        ids[start : start + len(following)] = following
    return ids


@kernel
def prepare_pos_seq_lens_cpu(index, starts, computed, positions, lengths):
    lengths[len(index) :] = 0
    for row, req, start, end in spans(index, starts):
        done = int(computed[req])
        lengths[row], positions[start:end] = done + end - start, torch.arange(done, done + end - start)


@kernel
def combine_sampled_and_draft_tokens_cpu(ids, index, last, starts, lengths, prefill_len, *_):
    ends = starts[1 : len(index) + 1].long() - 1
    decoding = lengths[: len(index)] > prefill_len[index]
    ids[ends[decoding]] = last.view(-1)[index[decoding]].int()
    return ends


@kernel
def post_update_cpu(index, computed, last, counts, sampled, num_sampled, rejected, starts, tokens, total):
    for row, req in enumerate(index.tolist()):
        if req < 0:
            continue
        for token in sampled[row, : num_sampled[row]].tolist():
            last[req] = tokens[req, total[req]] = token
            total[req] += 1
            if counts is not None:
                counts[req, token] += 1
        computed[req] += (0 if starts is None else starts[row + 1] - starts[row]) - rejected[row]


@kernel
def gumbel_sample_cpu(logits, index, temperature, seeds, positions, apply_temperature, *_):
    picked = logits.argmax(-1)
    for row, req in enumerate(index.tolist()):
        if req >= 0 and (heat := float(temperature[req])) > 0:
            rng = torch.Generator().manual_seed(hash((int(seeds[req]), int(positions[row]))) % 2**63)
            noise = torch.empty(logits.shape[1]).exponential_(generator=rng).log()
            picked[row] = (logits[row] / (heat if apply_temperature else 1) - noise).argmax()
    return picked


@kernel
def apply_logit_bias_cpu(
    logits, index, positions, n_allowed, allowed, n_bias, bias_ids, bias, min_len, n_stop, _, stop, __
):
    for row, req in enumerate(index.tolist()):
        if n_allowed[req]:
            ids = allowed[req, : n_allowed[req]].long()
            logits[row] = torch.full_like(logits[row], -torch.inf).index_copy(0, ids, logits[row, ids])
        logits[row, bias_ids[req, : n_bias[req]]] += bias[req, : n_bias[req]]
        if positions[row] + 1 < min_len[req]:
            logits[row, stop[req, : n_stop[req]]] = -torch.inf


def _truncate(logits, k, p):
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

    logits.copy_(apply_top_k_top_p_pytorch(logits, k, p))


torch.ops._C.cpu_topk_topp_sampling = _truncate
torch.ops._C.cpu_topk_sampling = lambda logits, k: _truncate(logits, k, None)
torch.ops._C.cpu_topp_sampling = lambda logits, p: _truncate(logits, None, p)


class PlainCpu(CpuPlatform):
    @classmethod
    def get_cpu_architecture(cls):
        return CpuArchEnum.OTHER  # on x86, vLLM insists on triton-cpu, which is not on PyPI

    @classmethod
    def import_kernels(cls):
        pass

    @classmethod
    def uses_standalone_cpu_model_runner(cls):
        return not INTERPRET

    @classmethod
    def check_and_update_config(cls, config):
        from vllm.config import CompilationMode

        config.compilation_config.mode = CompilationMode.NONE
        config.compilation_config.custom_ops = ["none"]
        config.kernel_config.enable_jit_warmup = False
        super().check_and_update_config(config)
        if config.parallel_config.world_size == 1:
            config.parallel_config.distributed_executor_backend = "uni"  # one process fewer to start
