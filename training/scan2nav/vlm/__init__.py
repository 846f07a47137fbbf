"""Training a vision-language model: pretraining, adaptation to scans, and the import of published weights."""
