"""Did this fine-tune make the model invent less, on topics it has never seen?"""
