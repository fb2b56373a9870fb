"""Checks that greedy text is that of transformers, on 20 prompts, alone and batched, with each draft."""

import argparse
from pathlib import Path

import torch
import transformers as hf

import tensorgraft as tg
from generation_prompts import ORDINARY, QUOTING


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="such as openai-community/gpt2")
    parser.add_argument("target", type=Path, help="its export")
    parser.add_argument("draft", type=Path)
    parser.add_argument("--tokens", type=int, default=32)
    arguments = parser.parse_args()
    tokenizer = hf.AutoTokenizer.from_pretrained(arguments.repository)
    model = hf.AutoModelForCausalLM.from_pretrained(arguments.repository, dtype=torch.float32).eval()
    prompts = [tokenizer(text).input_ids for text in ORDINARY + QUOTING]
    end, count = tokenizer.eos_token_id, arguments.tokens
    expected = []
    for prompt in prompts:
        ids = torch.tensor([prompt])
        text = model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, pad_token_id=end
        )
        expected.append(text[0, len(prompt) :].tolist())

    generator = tg.Generator(arguments.target / "model.onnx", arguments.draft / "model.onnx")
    matches = []
    for drafts in (None, "ngram", "model"):
        for label, batches in (("alone", [[prompt] for prompt in prompts]), ("in a batch", [prompts])):
            runs = [
                generator.generate(batch, max_new_tokens=count, end_tokens=[end], drafts=drafts)
                for batch in batches
            ]
            texts = [tokens for run in runs for tokens in run.tokens]
            matches.append(sum(ours == theirs for ours, theirs in zip(texts, expected)))
            print(f"drafts={drafts}, {label}: {matches[-1]} of {len(prompts)} agree")
    raise SystemExit(min(matches) < len(prompts))


if __name__ == "__main__":
    main()
