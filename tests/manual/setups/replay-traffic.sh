# A gateway's log of made-up requests: ten a second, with a burst in the middle.
python - > requests.csv <<'END'
print("timestamp,prompt_tokens,completion_tokens,tenant")
for n, ms in enumerate(sorted([*range(0, 1300, 100), *range(610, 690, 10)])):
    print(f"2026-12-01T09:00:{ms / 1000:06.3f}Z,{120 + n * 137 % 900},{12 + n * 5 % 9},{'globex' if n % 3 == 1 else 'acme'}")
END
