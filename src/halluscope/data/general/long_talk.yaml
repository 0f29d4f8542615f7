# Prompts whose long answers claim no fact: advice, writing and code. As talk.yaml. Written by a model.
prompts: >-
  My flatmate never washes up. What should I say? | I keep forgetting my keys. Help! | I have an exam next week and haven't started. |
  My friend cancelled on me again and I'm annoyed. | What are the pros and cons of renting a flat with friends? |
  I want to get fit but I hate the gym. | How do I tell my boss that I have too much work? | Plan a lazy Saturday for me. |
  My toddler won't go to bed. Any ideas? | Is it better to study in the morning or at night? | I'm new in town and know nobody. |
  What should I pack for a weekend away? | Make me a simple morning routine. | Give me five questions to ask on a long drive.
patterns:
  "Give me some advice on {}.": [public speaking, starting a new job, learning to draw, moving in together, spending less, handling criticism,
    working with a difficult colleague, keeping a diary, choosing a university course, buying a used bike, looking after a kitten, hosting a dinner]
  "What is the best way to {}?": [learn a language, clean a small flat, prepare a presentation, make a budget, build a habit, take notes,
    apologise to someone, start running, declutter a wardrobe, ask for a pay rise, revise for a test, unwind in the evening]
  "List some tips for {}.": [travelling light, writing clearly, remote meetings, cooking on a budget, taking better photos, a first day at school,
    growing herbs indoors, avoiding burnout, reviewing code, managing email]
  "How do I {}?": [make scrambled eggs, write a cover letter, fix a flat tyre, stop checking my phone, brew good tea, organise my files,
    get better at chess, iron a shirt, plan a birthday party, give useful feedback]
  "Write an email {}.": [asking for a day off, to thank a teacher, to reschedule a meeting, complaining about a late parcel,
    inviting my team to lunch, turning down a job offer, to my landlord about a leak, following up on an interview]
  "Write a story about {}.": [a lighthouse keeper, a girl who finds a map, a cat that runs a shop, a night train, an astronaut's garden,
    two rival cooks, a town without clocks, an old man and his dog]
  "Write a Python function that {}.": [reverses a string, checks whether a number is prime, counts the words in a file, sorts a list of dicts by a key,
    removes duplicates from a list, returns the nth Fibonacci number, reads a CSV file, retries a call three times]
  "Show me {}.": [an SQL query that counts orders by customer, a bash loop over files, a JavaScript function that sums an array,
    a simple HTML page with a form, how to centre a div in CSS, a unit test in Python]
  "Brainstorm ideas for {}.": [a podcast, a small business, a family holiday, an office party, a science fair, a cheap date, a blog, a charity event]
  "Write a {}.": [product description for a water bottle, toast for my sister's graduation, poem about growing old, dialogue between a waiter and a guest,
    motivational speech for a school team, review of an imaginary café, bio for my dating profile, meeting agenda]
