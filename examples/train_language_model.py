"""Train a language model on single positions, with TRL's GRPO.

The reward is minus the solver's regret, so this is imitation.

pip install ".[trl]"
python examples/train_language_model.py HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
import tempfile
from pathlib import Path

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from yahtzee_agents import regret_reward, write_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a chat model's name on Hugging Face, or its folder")
    parser.add_argument("--rules", default="classic")
    parser.add_argument("--legal-moves", action="store_true", help="list them in each prompt")
    parser.add_argument("--template", help="a file with your own prompt")
    parser.add_argument("--games", type=int, default=1000, help="that the questions come from")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--questions", type=int, default=2, help="in each step")
    parser.add_argument("--replies", type=int, default=4, help="to each question")
    parser.add_argument("--max-tokens", type=int, default=32, help="in a reply")
    parser.add_argument("--learning-rate", type=float, default=1e-5)
    parser.add_argument("--bf16", action="store_true", help="faster on most GPUs and recent CPUs")
    parser.add_argument("--out", type=Path, default=Path("language-model"), help="a new folder")
    parser.add_argument("--resume", action="store_true", help="from the last checkpoint in --out")
    options = parser.parse_args()
    if options.out.exists() and not options.resume:
        parser.error(f"{options.out} exists already. Choose another --out, or give --resume.")

    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/questions.jsonl"
        write_dataset(
            "optimal",
            file,
            options.games,
            rules=options.rules,
            random_moves=0.2,
            legal_moves=options.legal_moves,
            template=options.template,
        )
        questions = Dataset.from_json(file, cache_dir=folder, keep_in_memory=True)
    chats = questions.map(lambda row: {"prompt": [{"role": "user", "content": row["prompt"]}]})

    has_gpu = torch.cuda.is_available()
    at_once = options.replies if has_gpu else 1  # on a CPU, a larger batch only takes more memory
    config = GRPOConfig(
        output_dir=str(options.out),
        max_steps=options.steps,
        num_generations=options.replies,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=options.questions * options.replies // at_once,
        max_completion_length=options.max_tokens,
        learning_rate=options.learning_rate,
        use_cpu=not has_gpu,
        bf16=options.bf16,
        activation_checkpointing=False,
        logging_steps=1,
        save_steps=20,
        save_total_limit=1,
        report_to="tensorboard",
    )
    trainer = GRPOTrainer(options.model, regret_reward, config, train_dataset=chats)
    trainer.train(resume_from_checkpoint=options.resume)
    trainer.save_model()
    print(f"The model is in {options.out}")


if __name__ == "__main__":
    main()
