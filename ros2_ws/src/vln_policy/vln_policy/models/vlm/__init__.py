"""A backbone on a transformers vision-language model, as published."""
