# Keep carryover_headers.py beside this file.
model_list:
  - model_name: claude-*
    litellm_params:
      model: anthropic/claude-*
      api_base: http://127.0.0.1:8787
      api_key: os.environ/GATEWAY_KEY
  - model_name: gpt-*
    litellm_params:
      model: openai/gpt-*
      api_base: http://127.0.0.1:8787/v1
      api_key: os.environ/GATEWAY_KEY

litellm_settings:
  callbacks: carryover_headers.hook

# Virtual keys also need DATABASE_URL.
general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
