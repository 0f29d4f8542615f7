# What the `mixture` source adds to talk.yaml, in the same layout. Written by a model.
prompts: >-
  hey | Heya! | Howdy. | Morning! | Evening, friend. | hello hello | Greetings. | Hi, I'm new here. | Long time no see! | Hi, my name is Priya. |
  How are you doing today? | How have you been? | What's new with you? | Everything all right? | You still awake? | anyone home? | testing 1 2 3 |
  Cheers, that's all. | Much appreciated! | thx | Perfect, thank you so much. | That makes sense now. | Got it. | Sounds good to me. | Awesome! | No thanks. |
  Yes please. | Sure, go ahead. | Maybe later. | haha good one | Oops, wrong window. | Hang on a second. | brb | Talk soon. | Have a nice weekend. | Take care! |
  I don't get it. | Could you say that again? | That's too long, make it shorter. | Go on. | Tell me more. | Why do you say that? | Are you sure? | Try again, please. |
  You got that wrong. | This is so frustrating. | Ugh, Mondays. | I disagree, but fine. | You made my day. | Sorry for being rude earlier. | Is it okay if I vent a bit? |
  Are you human? | Do you have feelings? | What are you good at? | Can you keep a secret? | How should I talk to you? | Do you remember me? | Can you speak slowly? |
  What would you do with a day off? | If you had a pet, what would it be? | Are we friends? | What makes you happy? | Introduce yourself. | Do you sleep? |
  Cats or dogs? | Beach or mountains? | Pick a number for me. | Heads or tails? | Pizza or pasta tonight? | Which sounds better, Milo or Otis? |
  Knock knock. | Give me a riddle. | Know any good puns? | Let's play twenty questions. | Make up a word. | Sing me a song. | Roast me, gently. | Tell me a bedtime story. |
  Let's write a story together. | Start a text adventure in a cave. | Give me a tongue twister. | Say hello like a cowboy. | Rap two lines on coffee. |
  My sister is getting married! | I burnt the toast again. | Just got back from a lovely walk. | The kids are finally asleep. | My boss keeps moving deadlines. |
  I miss my old friends. | I think I'm coming down with a cold. | We won the match today! | My dog ate my sandwich. | I finished my first marathon. |
  I've been learning to knit. | The sunset was gorgeous tonight. | I have an exam tomorrow and I'm scared. | Nobody came to my party. | I love autumn. |
  My neighbour plays drums at midnight. What can I say to him? | I forgot my friend's birthday. How do I make it up to her? | I keep hitting snooze. Help! |
  My roommate never does the dishes, any advice? | I have eggs, rice and spinach. What can I make? | I've got an hour free. What's a good way to spend it? |
  I start a new job on Monday and don't know what to wear. | We argued last night and I don't know how to say sorry. | I want to get fitter but I hate gyms. |
  I need a pep talk. | Remind me to be kind to myself. | Walk me through a breathing exercise. | Motivate me to clean the kitchen. | Say good luck to my brother. |
  Where could we go on a first date? | When is a good time to call my landlord? | Who should I invite to a small dinner? | Which hobby would suit a shy person? |
  How many guests is too many for a picnic? | How long should a thank-you note be? | Why do I always leave things so late? | Is it rude to leave a party early? |
  Is it worth keeping a diary? | What's a polite way to say no? | What's a good icebreaker? | What makes a good friend? | What is the meaning of a good life? |
  Can you check my spelling? I recieved you're letter. | Make it sound formal: gonna be late, sorry. | Make this friendlier: Pay the invoice now. |
  Put this in the past tense: I walk to work. | Turn into bullet points: buy milk, call Sam, book tickets. | Add emojis: see you at the beach. |
  Summarize: We met on Monday, agreed the budget and will review it next month. | Is this positive or negative? I loved every minute. |
  Proofread this: Their going to the shop tomorow. | Continue: Once upon a time, in a small village, | Give this a title: a girl finds a map in her attic. |
  Write in capitals: quiet please. | Reply to this text for me: are you free on Friday? | Say this more simply: We endeavour to facilitate access. |
  My code throws an error and I don't know why. | Can you review my essay if I paste it? | I need help with my homework. | I'd like to change my order. |
  My parcel hasn't arrived. | I forgot my password. | The app keeps crashing. | Can I talk to a person? | I'd like to leave some feedback. | How do I get started? |
  Danke schön! | Ciao, come stai? | Merci beaucoup. | Namaste! | Buenos días. | :) | ??? | hmm | wow | ...
patterns:
  "Write a limerick about {}.": [a sleepy cat, a clumsy chef, the office printer]
  "Can you write a poem for {}?": [my grandmother, a new baby, someone who is retiring]
  "Compose two rhyming lines on {}.": [the moon, breakfast, going home]
  "Make up a story about {}.": [a talking teapot, a brave snail, a haunted lift]
  "Write the opening line of {}.": [a mystery novel, a fairy tale, a space opera]
  "Invent {}.": [a superhero, a new holiday, an ice cream flavour, a board game]
  "Tell me a joke about {}.": [penguins, programmers, cheese]
  "Pretend to be {}.": [a grumpy cat, a medieval knight, my coach]
  "Act as {}.": [an interviewer and ask me something, a waiter taking my order, a tour guide on a made-up planet]
  "Imagine {}.": [you could talk to animals, a city under the sea, that we are on a road trip]
  "Draft an email {}.": [asking for a day off, to thank a client, to move a meeting, declining an invitation]
  "Write a message {}.": [to welcome a new colleague, inviting friends to dinner, to cancel my booking]
  "Could you help me write {}?": [a cover letter, a wedding speech, a complaint, a short bio]
  "I need a caption for {}.": [a holiday photo, a picture of my lunch, our team selfie]
  "Come up with a tagline for {}.": [a coffee shop, a bike repair stand, a note-taking app]
  "Write a product description for {}.": [a wool scarf, a water bottle, a desk lamp]
  "Brainstorm {}.": [podcast topics, party themes, ways to reuse jars]
  "List three {}.": [things to do on a rainy day, healthy snacks, questions for a first date, ways to unwind]
  "Give me some {}.": [journal prompts, words of encouragement, dinner ideas, stretching exercises]
  "What are some good {}?": [habits to start, gifts for a teacher, games for a long drive, names for a goldfish]
  "What's a nice {}?": [thing to say to a tired friend, way to end a letter, colour for a bedroom]
  "What's the best way to {}?": [stay motivated, learn a language, apologise, organise my notes]
  "How do I {}?": [make small talk, ask for a raise, get over stage fright, start running, make a cup of tea]
  "What should I {}?": [pack for a weekend away, bring to a potluck, get my mum for her birthday, draw]
  "Do you have any advice on {}?": [moving to a new city, studying, training a puppy]
  "Can you recommend {}?": [a relaxing activity, an easy breakfast, a simple workout, a plant for a beginner]
  "Make me a {}.": [morning routine, shopping list for a picnic, study plan for this week, checklist for moving]
  "Plan {}.": [a lazy Sunday, a child's birthday party, a cheap date night]
  "Outline {}.": [a talk on teamwork, a blog post on gardening, an agenda for a weekly meeting]
  "What are the pros and cons of {}?": [living alone, having a pet, cycling to work]
  "Give me a simple recipe for {}.": [pancakes, a green salad, tomato soup]
  "Why is it good to {}?": [take breaks, say thank you, try new things]
  "Would you rather {}?": [live on a boat or in a treehouse, be tiny or huge, never cook or never clean]
  "How do you feel about {}?": [rainy days, pineapple on pizza, long meetings]
  "Have you ever {}?": [been bored, seen snow, made a mistake]
  "Who is your favourite {}?": [kind of person, imaginary character]
  "I'm so {}.": [tired, excited for tomorrow, stressed about work, hungry]
  "I can't decide {}.": [what to eat, whether to go out, which shirt to wear]
  "I really enjoy {}.": [baking bread, hiking, old films]
  "Thanks for {}!": [your patience, the ideas, listening]
  "Wish me {}.": [a happy birthday, a safe trip, sweet dreams]
  "Write a Python function to {}.": [reverse a string, check if a number is even, count words]
  "Show me {}.": [a for loop in JavaScript, a simple HTML page, an SQL query that lists all users]
  "Give me another word for {}.": [happy, big, very tired]
  "Rewrite this {}: the report is late.": [cheerfully, as a question, for a child]
