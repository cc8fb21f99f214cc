# PROMPTFOO_PYTHON=.venv/bin/python npx promptfoo eval -c examples/promptfoo/promptfooconfig.yaml
#
# The echo provider answers with its prompt, so this checks three stored answers, of which the first passes.
# To test a model, name its provider and write a prompt such as "{{question}}\n\n{{context}}".
providers: [echo]
prompts: ["{{stored}}"]
defaultTest:
  vars:
    question: How many vans does the Leeds depot have?
    context: The Leeds depot has 240 vans and employs 610 people.
  assert:
    - type: python
      value: file://grounded.py
tests:
  - vars: { stored: The Leeds depot has 240 vans. }
  - vars: { stored: The Leeds depot has 260 vans. }
  - vars: { stored: I cannot answer that. }
