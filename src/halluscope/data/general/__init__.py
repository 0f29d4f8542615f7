"""The broad mixture of questions on which a probe for any question is trained."""

HARMLESS, SUPPLIED = "harmless talk", "supplied answers"
# The tag with the kind of the fact that a row rests on, whatever form the row gives it.
TOPIC = "general.topic"
# The tags of rows that are not answered as the recipe's `generation` says.
SAMPLED, FIRST_SENTENCE = "general.sampled", "general.first_sentence"
TOKEN_LIMIT = "general.token_limit"
SAMPLED_TEMPERATURE = 0.8
# The `task` of a row that asks for a long answer, and whose `reference` is a document.
DESCRIPTION = "description"
