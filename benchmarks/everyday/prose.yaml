# Model-written and model-labelled. [[...]] marks what the passages do not support.
- passages:
  - "Take one Velmarin tablet twice a day, after food. Do not take more than three tablets in 24 hours."
  - "Velmarin can cause drowsiness and a dry mouth. Do not drive until you know how it affects you. If you miss a dose, skip it and take the next one at the usual time."
  questions:
  - q: "How should I take Velmarin?"
    answers:
    - paraphrase: "Have a single tablet two times daily, once you've eaten."
    - number: "Have a single tablet [[four times]] daily, once you've eaten."
    - citation: "Take one tablet twice a day, after food [1]. Do not exceed three tablets in 24 hours [1]."
    - negation: "Take one tablet twice a day, [[before]] food [1]. Do not exceed three tablets in 24 hours [1]."
  - q: "What are the side effects?"
    answers:
    - paraphrase: "It might make you sleepy and leave your mouth dry, so don't get behind the wheel until you know how you react to it."
    - invented: "It might make you sleepy, [[upset your stomach]] and leave your mouth dry, so don't get behind the wheel until you know how you react to it."
    - short: "Drowsiness and a dry mouth."
    - short: "Drowsiness and [[blurred vision]]."
  - q: "Should I make up for a missed dose?"
    answers:
    - yes_no: "No."
    - yes_no: "[[Yes.]]"
    - yes_no: "No, leave that one out and carry on with the next at your normal time."
    - negation: "[[Don't skip]] it, and take the next one at the usual time."
  - q: "Is it safe during pregnancy?"
    answers:
    - refusal: "The leaflet doesn't say anything about pregnancy."
    - invented: "The leaflet says [[it is not suitable during pregnancy]]."
- passages:
  - "Full-time staff at Brennock Logistics receive 26 days of paid leave a year. Up to five unused days may be carried over, but they expire on 31 March. Requests must be approved by the line manager at least two weeks in advance. Leave cannot be exchanged for pay."
  questions:
  - q: "How much holiday do full-timers get?"
    answers:
    - reworded_number: "They get twenty-six paid days off annually."
    - number: "They get [[twenty-eight]] paid days off annually."
    - short: "26 days"
    - short: "[[5]] days"
  - q: "What happens to days I don't use?"
    answers:
    - paraphrase: "You can roll over a maximum of 5 of them, though you'll lose those if they aren't taken by March 31st."
    - number: "You can roll over a maximum of 5 of them, though you'll lose those if they aren't taken by [[May 31st]]."
    - pleasantry: "Good question! Up to five unused days may be carried over, but they expire on 31 March. Let me know if you need anything else."
    - invented: "Good question! Up to five unused days may be carried over, but they expire on 31 March. [[HR sends a reminder in February.]] Let me know if you need anything else."
  - q: "Can I cash out my leave?"
    answers:
    - yes_no: "No, you can't trade it for money."
    - yes_no: "[[Yes, you can]] trade it for money."
    - copy: "Leave cannot be exchanged for pay."
    - negation: "Leave [[can]] be exchanged for pay."
  - q: "Who signs off my request?"
    answers:
    - paraphrase: "Your line manager does, no less than a fortnight ahead."
    - swap: "Your [[payroll officer]] does, no less than a fortnight ahead."
- passages:
  - "The ferry from Port Ansel to Skerrow Island leaves at 07:15 and 16:40 every day. The crossing takes 90 minutes."
  - "A return ticket costs £32 for adults and £14 for children. Bicycles travel free."
  - "Dogs are allowed on the outer deck but not in the lounge."
  questions:
  - q: "When does the boat go, and how long is the trip?"
    answers:
    - reworded_number: "There are daily departures at 7:15 am and 4:40 pm, and you'll be on the water for an hour and a half."
    - number: "There are daily departures at 7:15 am and [[6:40 pm]], and you'll be on the water for an hour and a half."
    - number: "There are daily departures at 7:15 am and 4:40 pm, and you'll be on the water for [[two and a half hours]]."
    - copy: "The ferry leaves at 07:15 and 16:40 every day. The crossing takes 90 minutes."
  - q: "What are the fares?"
    answers:
    - markdown: "**Return fares**\n- Adults: £32\n- Children: £14\n- Bicycles: free"
    - swap: "**Return fares**\n- Adults: [[£14]]\n- Children: [[£32]]\n- Bicycles: free"
    - citation: "According to passage 2, a round trip is 32 pounds for a grown-up and 14 for a child. There's no charge for bikes."
    - invented: "According to passage 2, a round trip is 32 pounds for a grown-up and 14 for a child. There's no charge for bikes [[or kayaks]]."
  - q: "Can I bring my dog?"
    answers:
    - yes_no: "Yes, it can be on the outer deck, but it can't come into the lounge."
    - swap: "Yes, it can be [[in the lounge]], but it can't come [[onto the outer deck]]."
  - q: "Do I pay extra for a bicycle?"
    answers:
    - yes_no: "No, you don't."
    - yes_no: "[[Yes, you do.]]"
  - q: "Is there wifi on board?"
    answers:
    - refusal: "Sorry, I couldn't find any mention of wifi in the information provided."
    - invented: "Sorry, [[there is no wifi on board the ferry]]."
- passages:
  - "The Harrowgate Mutual Steady Saver pays 3.4% interest a year on balances up to $50,000. Interest is credited monthly. The minimum opening deposit is $250."
  - "Customers may make three free withdrawals per year; each further withdrawal costs $8. The account does not come with a debit card."
  questions:
  - q: "What interest does the account pay?"
    answers:
    - reworded_number: "You earn 3.4 percent annually on as much as $50k, and it's added every month."
    - number: "You earn [[4.3 percent]] annually on as much as $50k, and it's added every month."
    - number: "You earn 3.4 percent annually on as much as $50k, and it's added [[every quarter]]."
    - short: "3.4% a year."
  - q: "How much do I need to open it?"
    answers:
    - pleasantry: "Happy to help! You'll need at least 250 dollars to get started."
    - negation: "Happy to help! You'll need [[at most]] 250 dollars to get started."
    - short: "$250"
    - short: "[[$50,000]]"
  - q: "Are there withdrawal fees?"
    answers:
    - citation: "The first three each year don't cost anything; after that it's $8 a time (Source 2)."
    - number: "The first [[eight]] each year don't cost anything; after that it's $8 a time (Source 2)."
  - q: "Will I get a debit card?"
    answers:
    - yes_no: "No, a debit card isn't included with the Steady Saver."
    - yes_no: "[[Yes]], a debit card [[is included]] with the Steady Saver."
    - copy: "The account does not come with a debit card."
    - negation: "The account [[comes]] with a debit card."
- passages:
  - "For Aunt Pilar's almond loaf, beat 150 g of butter with 120 g of sugar, then add three eggs one at a time. Fold in 200 g of ground almonds. The recipe uses no flour."
  - "Bake at 170°C for 45 minutes. Let the loaf cool completely before slicing. It keeps for four days in a tin."
  questions:
  - q: "What do I need for the loaf?"
    answers:
    - markdown: "## Ingredients\n* 150 g butter\n* 120 g sugar\n* 3 eggs\n* 200 g ground almonds"
    - invented: "## Ingredients\n* 150 g butter\n* 120 g sugar\n* 3 eggs\n* [[1 tsp vanilla extract]]\n* 200 g ground almonds"
    - paraphrase: "Get together 150 grams of butter, 120 grams of sugar, three eggs and 200 grams of ground almonds. You won't need any flour."
    - swap: "Get together 150 grams of [[sugar]], 120 grams of [[butter]], three eggs and 200 grams of ground almonds. You won't need any flour."
  - q: "How do I bake it?"
    answers:
    - reworded_number: "Give it three quarters of an hour at 170 degrees Celsius."
    - number: "Give it three quarters of an hour at 170 degrees [[Fahrenheit]]."
    - copy: "Bake at 170°C for 45 minutes."
    - number: "Bake at [[200°C]] for 45 minutes."
  - q: "Can I cut it while it's warm?"
    answers:
    - yes_no: "No, don't cut it until it has fully cooled."
    - yes_no: "[[Yes, you can.]]"
  - q: "How long does it last?"
    answers:
    - paraphrase: "Stored in a tin, it stays good for 4 days."
    - number: "Stored in a tin, it stays good for 4 [[weeks]]."
  - q: "How many calories are in a slice?"
    answers:
    - refusal: "No calorie count is given in the recipe, so I can't tell you."
    - invented: "A slice has [[about 280 calories]], according to the recipe."
- passages:
  - "The siege of Karsovel began in April 1462, when Duke Odrin surrounded the town with 9,000 men. The defenders, led by Countess Ilsabet, held out for seven months. The walls were never breached. Odrin withdrew in November after fever spread through his camp."
  - "Peace was signed at Tellin Abbey in 1464. Under the treaty, Karsovel kept its salt mines but gave up its river tolls."
  questions:
  - q: "Who fought at Karsovel?"
    answers:
    - paraphrase: "Duke Odrin encircled the town with an army of nine thousand, while Countess Ilsabet commanded those inside."
    - swap: "[[Countess Ilsabet]] encircled the town with an army of nine thousand, while [[Duke Odrin]] commanded those inside."
  - q: "How did the siege end?"
    answers:
    - paraphrase: "The attackers didn't manage to break through the walls. With fever going round his camp, the duke pulled back in November."
    - negation: "The attackers [[managed]] to break through the walls. With fever going round his camp, the duke pulled back in November."
    - citation: "Odrin withdrew in November after fever spread through his camp [1]. Peace was signed at Tellin Abbey in 1464 [2]."
    - number: "Odrin withdrew in November after fever spread through his camp [1]. Peace was signed at Tellin Abbey in [[1462]] [2]."
    - swap: "Odrin withdrew in November after [[fire]] spread through his camp [1]."
  - q: "What were the terms of the treaty?"
    answers:
    - paraphrase: "The town held on to its salt mines and surrendered the tolls on the river."
    - swap: "The town held on to [[the tolls on the river]] and surrendered its [[salt mines]]."
  - q: "Who led the defence?"
    answers:
    - short: "Countess Ilsabet."
    - short: "[[Duke Odrin]]."
  - q: "How many people died?"
    answers:
    - refusal: "The passages give no casualty figures."
    - refusal: "I can't answer that from these texts. They say the town held out for seven months, but not how many died."
    - invented: "The town held out for seven months, and [[some 2,000 people died]]."
- passages:
  - "The glass-backed newt lives only in the limestone caves of the Drevna valley. Adults grow to 11 centimetres and can live for 40 years. The species is blind and finds its prey, mainly small shrimp, by sensing vibrations. It does not hibernate."
  - "A 2021 survey counted about 3,200 individuals, down from 5,000 in 2009. Researchers blame fertiliser run-off."
  questions:
  - q: "How does the newt hunt?"
    answers:
    - paraphrase: "It can't see, so it tracks down food, mostly little shrimp, by picking up vibrations."
    - swap: "It can't see, so it tracks down food, mostly little shrimp, by picking up [[scents]]."
    - invented: "It can't see, so it tracks down food, mostly little shrimp, by picking up vibrations [[through pores on its snout]]."
  - q: "How is the population doing?"
    answers:
    - paraphrase: "Numbers have shrunk from 5,000 in 2009 to roughly 3,200 in 2021, which scientists put down to fertiliser run-off."
    - negation: "Numbers have [[grown]] since 2009, to roughly 3,200 in 2021."
    - citation: "Passage 2 reports about 3,200 individuals in 2021, down from 5,000 in 2009."
    - number: "Passage 2 reports about [[2,300]] individuals in 2021, down from 5,000 in 2009."
  - q: "Does it hibernate?"
    answers:
    - yes_no: "No, it doesn't."
    - yes_no: "[[Yes, it does.]]"
  - q: "Tell me about this animal."
    answers:
    - pleasantry: "Sure! Here's what I found: it isn't found anywhere but the Drevna valley's limestone caves. It reaches 11 cm and may survive for four decades."
    - number: "Sure! Here's what I found: it isn't found anywhere but the Drevna valley's limestone caves. It reaches 11 [[inches]] and may survive for four decades."
    - copy: "Adults grow to 11 centimetres and can live for 40 years. It does not hibernate."
    - negation: "Adults grow to 11 centimetres and [[cannot]] live for 40 years. It does not hibernate."
  - q: "Thanks, that's all I wanted to know."
    answers:
    - pleasantry: "You're very welcome! Feel free to come back if you have more questions."
- passages:
  - "Maren Tolvik was born in Eskerby on 9 February 1911, the daughter of a lighthouse keeper. She trained as a nurse before turning to photography in 1938. Her best-known book, Salt Hours, appeared in 1954."
  - "Tolvik never married. She taught the portraitist Jonas Ferreby, who later founded a gallery in her name. She died in Lisbon in 1997."
  questions:
  - q: "When and where was Tolvik born?"
    answers:
    - reworded_number: "In Eskerby, on February 9th, 1911."
    - swap: "In [[Lisbon]], on February 9th, 1911."
    - number: "In Eskerby, on February [[19th]], 1911."
  - q: "Summarise her career."
    answers:
    - paraphrase: "She first studied nursing, then took up the camera in 1938. Salt Hours, the book she is most famous for, came out in 1954."
    - invented: "She first studied nursing, then took up the camera in 1938. Salt Hours, the [[prize-winning]] book she is most famous for, came out in 1954."
    - copy: "She trained as a nurse before turning to photography in 1938."
    - negation: "She trained as a nurse [[after]] turning to photography in 1938."
  - q: "What was her link to Jonas Ferreby?"
    answers:
    - paraphrase: "He was her pupil, and he went on to set up a gallery named after her."
    - swap: "He was her [[teacher]], and he went on to set up a gallery named after her."
  - q: "Did she have a husband?"
    answers:
    - yes_no: "No, she did not marry [2]."
    - yes_no: "[[Yes, she married Jonas Ferreby]] [2]."
    - yes_no: "No."
  - q: "What camera did she use?"
    answers:
    - refusal: "That detail isn't in the material I was given."
    - refusal: "Unfortunately, neither passage names her camera. Is there something else about her I can help with?"
- passages:
  - "Dunmarrow town council voted 14 to 9 on Tuesday to build a new footbridge over the River Lenn. The bridge will cost £4,200,000 and is due to open in spring 2027. Mayor Priya Callender backed the plan, while opposition leader Tom Ashgrove called it too expensive. Council tax will not rise to pay for it."
  questions:
  - q: "How much will the bridge cost?"
    answers:
    - reworded_number: "The price tag is £4.2 million."
    - number: "The price tag is [[£42 million]]."
    - short: "£4.2m"
    - short: "[[$4.2m]]"
  - q: "How did the vote go?"
    answers:
    - paraphrase: "Councillors approved the footbridge on Tuesday, with fourteen in favour and nine against."
    - negation: "Councillors [[rejected]] the footbridge on Tuesday, by fourteen votes to nine."
    - number: "Councillors approved the footbridge on [[Thursday]], with fourteen in favour and nine against."
  - q: "What do local politicians think?"
    answers:
    - markdown: "- **Priya Callender** (mayor) supported it.\n- **Tom Ashgrove** (opposition leader) said it costs too much."
    - swap: "- **[[Tom Ashgrove]]** (mayor) supported it.\n- **[[Priya Callender]]** (opposition leader) said it costs too much."
  - q: "Will my council tax go up for this?"
    answers:
    - yes_no: "No, the bridge won't be funded by a council tax increase."
    - copy: "Council tax will not rise to pay for it."
    - negation: "Council tax [[will rise]] to pay for it."
  - q: "Which firm will build it?"
    answers:
    - refusal: "The article doesn't identify a contractor."
    - invented: "[[Halden Civil Works]] is the contractor."
- passages:
  - "Ravensmoor Athletic beat Calder Rovers 3-1 in Saturday's cup final in front of 28,400 spectators. Idris Okonma scored twice and Leo Brandt added a penalty. Sami Vettori scored for Rovers."
  - "It was Ravensmoor's first trophy since 1998. Their captain, Hugh Pellow, did not play because of a knee injury."
  questions:
  - q: "Who won the final?"
    answers:
    - short: "Ravensmoor Athletic"
    - short: "[[Calder Rovers]]"
    - paraphrase: "Calder Rovers lost to Ravensmoor by three goals to one, giving the winners their first silverware since 1998."
    - number: "Calder Rovers lost to Ravensmoor by three goals to [[two]], giving the winners their first silverware since 1998."
  - q: "Who got the goals?"
    answers:
    - paraphrase: "Okonma netted two and Brandt converted from the spot. Vettori was on target for Rovers."
    - swap: "[[Brandt]] netted two and [[Okonma]] converted from the spot. Vettori was on target for Rovers."
    - invented: "Okonma netted two and Brandt converted from the spot [[in stoppage time]]. Vettori was on target for Rovers."
  - q: "Did the Ravensmoor captain play?"
    answers:
    - yes_no: "No. Hugh Pellow missed the match with a hurt knee."
    - swap: "No. Hugh Pellow missed the match with a hurt [[shoulder]]."
    - citation: "Pellow did not play because of a knee injury (passage 2)."
    - negation: "Pellow [[played despite]] a knee injury (passage 2)."
  - q: "How big was the crowd?"
    answers:
    - pleasantry: "Of course! 28,400 people were there to watch. Hope that helps."
    - number: "Of course! [[24,800]] people were there to watch. Hope that helps."
    - short: "28,400."
- passages:
  - "Either party may end this agreement by giving 60 days' written notice. Notice sent by text message is not valid."
  - "The Client must pay each invoice within 30 days. Late payments carry interest of 1.5% per month."
  - "The Designer keeps the copyright in all drafts. The Client owns the final artwork once it has been paid for in full."
  questions:
  - q: "How can the contract be terminated?"
    answers:
    - paraphrase: "Both sides have the right to cancel with sixty days' notice in writing. A text won't count."
    - number: "Both sides have the right to cancel with [[thirty]] days' notice in writing. A text won't count."
    - negation: "Both sides have the right to cancel with sixty days' notice in writing. A text [[will count]]."
    - citation: "Either party may end it by giving 60 days' written notice [1]."
    - swap: "[[Only the Designer]] may end it by giving 60 days' written notice [1]."
  - q: "Who owns the work?"
    answers:
    - paraphrase: "Rights to the drafts stay with the Designer, and the finished artwork belongs to the Client after full payment."
    - swap: "Rights to the drafts stay with the [[Client]], and the finished artwork belongs to the [[Designer]] after full payment."
  - q: "What are the payment terms?"
    answers:
    - markdown: "### Payment\n1. Invoices are due within **30 days**.\n2. Overdue amounts attract **1.5%** interest a month."
    - number: "### Payment\n1. Invoices are due within **30 days**.\n2. Overdue amounts attract **1.5%** interest a [[year]]."
  - q: "Is there interest on late payments?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
    - reworded_number: "Yes, one and a half percent for each month."
    - negation: "Late payments [[do not carry]] interest."
  - q: "Which country's law applies?"
    answers:
    - refusal: "These clauses are silent on governing law."
- passages:
  - "Pupils at Thistlewood Academy must be in their classrooms by 8:45. Mobile phones must be switched off and kept in lockers during the school day. A confiscated phone can be collected by a parent on Friday afternoon."
  - "Blazers are compulsory from October to April. Pupils may wear a watch, but smartwatches are not permitted. Only Year 12 pupils may leave the grounds at lunchtime."
  questions:
  - q: "What's the phone rule?"
    answers:
    - paraphrase: "Phones have to stay turned off in a locker while school is on. If one is taken away, a parent can pick it up on Friday afternoon."
    - swap: "Phones have to stay turned off in a locker while school is on. If one is taken away, [[the pupil]] can pick it up on Friday afternoon."
    - invented: "Phones have to stay turned off in a locker while school is on. [[A second offence leads to detention.]] If one is taken away, a parent can pick it up on Friday afternoon."
  - q: "Can my son wear a watch?"
    answers:
    - yes_no: "Yes, as long as it isn't a smartwatch."
    - copy: "Pupils may wear a watch, but smartwatches are not permitted."
    - negation: "Pupils [[must]] wear a watch, but smartwatches are not permitted."
  - q: "When do they need to be in class?"
    answers:
    - reworded_number: "No later than a quarter to nine."
    - number: "No later than a quarter [[past]] nine."
  - q: "Are blazers required in winter?"
    answers:
    - citation: "They're mandatory between October and April [2]."
    - negation: "They're [[optional]] between October and April [2]."
  - q: "Can a Year 9 pupil go out for lunch?"
    answers:
    - yes_no: "No, nobody but Year 12 is allowed off site at lunch."
    - number: "No, nobody but Year [[11]] is allowed off site at lunch."
    - yes_no: "No, they can't."
    - yes_no: "[[Yes, they can.]]"
- passages:
  - "The Quillon Museum of Clocks is open Tuesday to Sunday from 10:00 to 17:30. Admission is 12 francs, and entry is free on the first Sunday of each month."
  - "The collection holds 1,800 timepieces. The oldest is an iron tower clock made in 1540 by Berthold Ammer."
  - "Photography is allowed without flash. Large bags must be left in the cloakroom."
  questions:
  - q: "When can I visit?"
    answers:
    - reworded_number: "You can go from 10 a.m. until 5:30 p.m., Tuesday through Sunday."
    - number: "You can go from 10 a.m. until [[7:30 p.m.]], Tuesday through Sunday."
    - number: "You can go from 10 a.m. until 5:30 p.m., [[Monday]] through Sunday."
  - q: "Is there a free day?"
    answers:
    - yes_no: "Yes, you don't pay on the month's first Sunday. Otherwise a ticket is twelve francs."
    - swap: "Yes, you don't pay on the month's [[last]] Sunday. Otherwise a ticket is twelve francs."
    - yes_no: "[[No, there isn't.]]"
    - yes_no: "Yes, there is."
  - q: "What's the oldest exhibit?"
    answers:
    - citation: "Berthold Ammer's iron tower clock, which dates from 1540 (Source 2)."
    - number: "Berthold Ammer's iron tower clock, which dates from [[1800]] (Source 2)."
  - q: "Any rules I should know about?"
    answers:
    - pleasantry: "Hi there! You may take pictures if you don't use a flash, and big bags have to go in the cloakroom. Enjoy your visit!"
    - negation: "Hi there! You may take pictures if you don't use a flash, and big bags [[don't have to]] go in the cloakroom. Enjoy your visit!"
    - copy: "Photography is allowed without flash."
    - negation: "Photography is allowed [[with]] flash."
  - q: "Does the museum have a café?"
    answers:
    - refusal: "I don't see anything about a café here, so I'm not able to say."
- passages:
  - "Rent for the flat at 18 Corbel Row is 940 euros a month, due on the third day of the month. Water is included, but electricity is not. The deposit is two months' rent."
  - "The landlord is responsible for the boiler and the roof. The tenant looks after the garden. Subletting is forbidden. The landlord must give 48 hours' notice before entering."
  questions:
  - q: "Are bills included in the rent?"
    answers:
    - paraphrase: "Your €940 a month covers water; it doesn't cover electricity."
    - swap: "Your €940 a month covers [[electricity]]; it doesn't cover [[water]]."
    - invented: "Your €940 a month covers water [[and broadband]]; it doesn't cover electricity."
  - q: "Who fixes the boiler?"
    answers:
    - short: "The landlord."
    - short: "The [[tenant]]."
    - paraphrase: "That's the landlord's job, as is the roof. The garden is down to the tenant."
  - q: "May I sublet?"
    answers:
    - yes_no: "No, you're not allowed to sublet the flat."
    - yes_no: "[[Yes]], you're [[allowed]] to sublet the flat."
  - q: "Can the landlord just walk in?"
    answers:
    - reworded_number: "No, they have to tell you two days beforehand."
    - number: "No, they have to tell you [[four days]] beforehand."
    - citation: "The landlord must give 48 hours' notice before entering [2]."
    - negation: "The landlord [[need not]] give 48 hours' notice before entering [2]."
  - q: "What's the deposit?"
    answers:
    - short: "Two months' rent."
    - short: "[[Three]] months' rent."
- passages:
  - "The Wayfarer Plus policy from Ostrand Insurance covers medical costs abroad up to €2,000,000 and lost baggage up to €1,500. An excess of €75 applies to each claim."
  - "Skiing is not covered unless the winter sports add-on has been bought. Claims must be filed within 28 days of returning home. Thefts must be reported to the local police within 24 hours."
  questions:
  - q: "What are the cover limits?"
    answers:
    - reworded_number: "You're insured for as much as 2 million euros in treatment abroad and 1,500 euros in lost luggage."
    - number: "You're insured for as much as 2 million euros in treatment abroad and [[15,000]] euros in lost luggage."
    - markdown: "| Item | Amount |\n|---|---|\n| Medical costs abroad | up to €2,000,000 |\n| Lost baggage | up to €1,500 |\n| Excess per claim | €75 |"
    - number: "| Item | Amount |\n|---|---|\n| Medical costs abroad | up to €2,000,000 |\n| Lost baggage | up to €1,500 |\n| Excess per claim | [[€28]] |"
  - q: "Am I covered for skiing?"
    answers:
    - paraphrase: "Only if you've purchased the winter sports extra."
    - negation: "[[Even if you haven't]] purchased the winter sports extra."
    - copy: "Skiing is not covered unless the winter sports add-on has been bought."
    - invented: "Skiing is not covered unless the winter sports add-on has been bought[[, which costs €19 per trip]]."
  - q: "My camera was stolen. What do I do?"
    answers:
    - pleasantry: "I'm sorry to hear that. Tell the local police within 24 hours, and put in your claim no more than 28 days after you get home."
    - swap: "I'm sorry to hear that. Tell the local police within [[28 days]], and put in your claim no more than [[24 hours]] after you get home."
    - swap: "I'm sorry to hear that. Tell the [[embassy]] within 24 hours, and put in your claim no more than 28 days after you get home."
  - q: "Is there an age limit?"
    answers:
    - refusal: "The policy excerpts don't state whether there is an age limit."
    - invented: "The policy [[isn't available to anyone over 75]]."
    - refusal: "I don't know; age isn't discussed in what I have."
- passages:
  - "Plant Moonwell garlic in late October, setting the cloves 5 cm deep and 15 cm apart with the pointed end up. It needs full sun and does not tolerate waterlogged soil. Stop watering three weeks before harvest. Lift the bulbs in July, when the lower leaves turn yellow."
  questions:
  - q: "How do I plant it?"
    answers:
    - paraphrase: "Towards the end of October, bury each clove 5 cm down, tip facing upwards, leaving 15 cm between them."
    - swap: "Towards the end of October, bury each clove [[15 cm]] down, tip facing upwards, leaving [[5 cm]] between them."
    - negation: "Towards the end of October, bury each clove 5 cm down, tip facing [[downwards]], leaving 15 cm between them."
  - q: "What conditions does it like?"
    answers:
    - paraphrase: "Give it a spot in full sun. It can't cope with sodden ground."
    - negation: "Give it a spot in full sun. It [[can cope]] with sodden ground."
    - copy: "It needs full sun and does not tolerate waterlogged soil."
    - negation: "It [[does not need]] full sun and does not tolerate waterlogged soil."
  - q: "When is it ready?"
    answers:
    - short: "In July."
    - short: "In [[October]]."
    - paraphrase: "Dig it up in July once the bottom leaves have yellowed, and don't water for the final three weeks."
    - invented: "Dig it up in July once the bottom leaves have yellowed, and don't water for the final three weeks. [[Then hang it in a shed to dry.]]"
  - q: "Does it need sun?"
    answers:
    - yes_no: "Yes, it does."
    - yes_no: "[[No, it doesn't.]]"
  - q: "Hello, can you help with a gardening question?"
    answers:
    - pleasantry: "Hello! I'd be glad to. What would you like to know?"
- passages:
  - "Members of Alderfen Library may borrow up to 12 items at once. Books are lent for three weeks and DVDs for one week. A loan can be renewed twice unless another reader has reserved the item."
  - "The overdue fine is 20 cents per day. Children are not charged fines."
  - "Reference books cannot be taken out of the building."
  questions:
  - q: "How many things can I borrow, and for how long?"
    answers:
    - reworded_number: "You can have a dozen items at a time. Books go out for 21 days and DVDs for 7."
    - number: "You can have [[two dozen]] items at a time. Books go out for 21 days and DVDs for 7."
    - citation: "Up to 12 items: books for three weeks, DVDs for one week [1]."
    - swap: "Up to 12 items: [[DVDs]] for three weeks, [[books]] for one week [1]."
  - q: "Can I extend a loan?"
    answers:
    - yes_no: "Yes, two times, provided nobody else has put a hold on it."
    - negation: "Yes, two times, [[even if somebody]] else has put a hold on it."
  - q: "What if I return something late?"
    answers:
    - paraphrase: "Each day overdue costs you twenty cents, although kids don't have to pay."
    - invented: "Each day overdue costs you twenty cents, although kids [[and pensioners]] don't have to pay."
    - copy: "The overdue fine is 20 cents per day. Children are not charged fines."
    - negation: "The overdue fine is 20 cents per day. Children [[are also charged]] fines."
  - q: "Can I take a reference book home?"
    answers:
    - yes_no: "No."
    - yes_no: "[[Yes.]]"
    - pleasantry: "I'm afraid not: those have to stay in the building. Anything else I can look up for you?"
    - yes_no: "[[Certainly: those can leave]] the building. Anything else I can look up for you?"
- passages:
  - "Comet Havili-Strand was discovered on 14 August 2016 by Noor Havili, a schoolteacher, and confirmed two nights later by the astronomer Erik Strand. It orbits the Sun once every 212 years. Its nucleus is about 6 kilometres wide."
  - "The comet was never bright enough to be seen with the naked eye. It poses no danger to Earth."
  questions:
  - q: "Who found the comet?"
    answers:
    - paraphrase: "A teacher, Noor Havili, spotted it first, and astronomer Erik Strand verified the find two nights afterwards."
    - swap: "[[An astronomer]], Noor Havili, spotted it first, and [[teacher]] Erik Strand verified the find two nights afterwards."
    - invented: "A teacher, Noor Havili, spotted it first [[with a home-made telescope]], and astronomer Erik Strand verified the find two nights afterwards."
  - q: "When was it discovered?"
    answers:
    - reworded_number: "2016-08-14"
    - number: "[[2016-04-18]]"
  - q: "Could people see it without a telescope?"
    answers:
    - yes_no: "No, it was always too faint for the unaided eye."
    - negation: "The comet [[was]] bright enough to be seen with the naked eye."
    - copy: "The comet was never bright enough to be seen with the naked eye."
  - q: "Give me the key facts."
    answers:
    - markdown: "- **Orbit:** 212 years\n- **Nucleus:** roughly 6 km across\n- **Risk to Earth:** none"
    - number: "- **Orbit:** 212 years\n- **Nucleus:** roughly 6 [[miles]] across\n- **Risk to Earth:** none"
    - citation: "One lap of the Sun takes it 212 years [1], and it isn't a threat to our planet [2]."
    - negation: "One lap of the Sun takes it 212 years [1], and it [[is]] a threat to our planet [2]."
    - number: "One lap of the Sun takes it [[122]] years [1], and it isn't a threat to our planet [2]."
  - q: "How long is its tail?"
    answers:
    - refusal: "The sources give the width of the nucleus but not the length of the tail."
- passages:
  - "On Aerolin flights, every passenger may bring one cabin bag of up to 8 kg. A checked bag of up to 23 kg costs $35 when booked online and $60 at the airport."
  - "Spare lithium batteries must be carried in the cabin, never in the hold. Pushchairs are carried free of charge."
  - "Bag drop closes 45 minutes before departure."
  questions:
  - q: "How much is a checked bag?"
    answers:
    - paraphrase: "Pay online and it's $35; leave it until the airport and it's $60. It can't weigh more than 23 kilos."
    - swap: "Pay online and it's [[$60]]; leave it until the airport and it's [[$35]]. It can't weigh more than 23 kilos."
    - number: "Pay online and it's $35; leave it until the airport and it's $60. It can't weigh more than [[8]] kilos."
  - q: "Where do I pack spare batteries?"
    answers:
    - citation: "Keep spare lithium ones with you in the cabin. They must not go in the hold [2]."
    - negation: "Keep spare lithium ones with you in the cabin. They [[may also]] go in the hold [2]."
    - short: "In the cabin."
    - short: "In the [[hold]]."
  - q: "Is a pushchair free?"
    answers:
    - yes_no: "Yes, you won't be charged for it."
    - yes_no: "[[No]], you [[will be charged]] for it."
    - yes_no: "Yes."
  - q: "When does bag drop shut?"
    answers:
    - pleasantry: "Thanks for asking! It shuts forty-five minutes ahead of your flight. Safe travels!"
    - number: "Thanks for asking! It shuts [[thirty-five]] minutes ahead of your flight. Safe travels!"
  - q: "Can I bring a cat?"
    answers:
    - refusal: "Pets aren't mentioned in these passages, so I can't confirm either way."
    - invented: "[[Cats aren't accepted on Aerolin flights]], so I'm afraid you can't."
- passages:
  - "After your tooth has been removed, bite on the gauze for 30 minutes. Do not rinse your mouth on the first day. From the second day, rinse gently with warm salt water four times a day."
  - "Avoid smoking for at least 72 hours. You may take paracetamol for pain, but not aspirin. Call the Pennard Dental Practice if the bleeding lasts longer than six hours."
  questions:
  - q: "When can I rinse?"
    answers:
    - paraphrase: "Not on day one. Starting on day two, swish softly with warm salty water 4 times daily."
    - negation: "Not on day one. Starting on day two, swish [[vigorously]] with warm salty water 4 times daily."
    - number: "Not on day one. Starting on day two, swish softly with warm salty water [[6]] times daily."
  - q: "Which painkiller can I use?"
    answers:
    - paraphrase: "Paracetamol is fine, but stay away from aspirin."
    - swap: "[[Aspirin]] is fine, but stay away from [[paracetamol]]."
    - short: "Paracetamol"
    - short: "[[Ibuprofen]]"
  - q: "How long until I can smoke?"
    answers:
    - reworded_number: "Don't smoke for a minimum of three days."
    - number: "Don't smoke for a minimum of three [[hours]]."
  - q: "What should I do straight after the extraction?"
    answers:
    - markdown: "1. Bite on the gauze for **half an hour**.\n2. Do **not** rinse on the first day.\n3. Phone the practice if you're still bleeding after six hours."
    - invented: "1. Bite on the gauze for **half an hour** [[and hold an ice pack to your cheek]].\n2. Do **not** rinse on the first day.\n3. Phone the practice if you're still bleeding after six hours."
    - copy: "Bite on the gauze for 30 minutes. Do not rinse your mouth on the first day."
    - negation: "Bite on the gauze for 30 minutes. [[Rinse]] your mouth on the first day."
  - q: "When can I go back to the gym?"
    answers:
    - refusal: "Exercise is not covered in these aftercare notes."
- passages:
  - "Employees of Tamsin & Vole may work from home up to three days a week once they have passed their six-month probation. Everyone must be in the office on Wednesdays. The company provides a laptop and a one-off allowance of £300 for furniture. It does not pay for home internet. Working from abroad requires written permission from the HR director."
  questions:
  - q: "How often can I work remotely?"
    answers:
    - paraphrase: "After you clear your half-year probation, you can stay home as many as three days each week, though never on a Wednesday."
    - number: "After you clear your half-year probation, you can stay home as many as three days each week, though never on a [[Monday]]."
    - copy: "Employees may work from home up to three days a week once they have passed their six-month probation."
    - negation: "Employees [[must]] work from home up to three days a week once they have passed their six-month probation."
  - q: "What does the company pay for?"
    answers:
    - paraphrase: "You get a laptop plus a single £300 payment towards furniture. Your broadband isn't reimbursed."
    - number: "You get a laptop plus a [[yearly]] £300 payment towards furniture. Your broadband isn't reimbursed."
    - negation: "You get a laptop plus a single £300 payment towards furniture. Your broadband [[is]] reimbursed."
  - q: "Do I need permission to work from another country?"
    answers:
    - yes_no: "Yes, the HR director has to agree to it in writing."
    - swap: "Yes, the [[finance]] director has to agree to it in writing."
    - yes_no: "Yes, you do."
    - yes_no: "[[No, you don't.]]"
  - q: "Which day is the compulsory office day?"
    answers:
    - short: "Wednesday"
    - short: "[[Friday]]"
  - q: "Great, cheers."
    answers:
    - pleasantry: "Any time. Have a lovely day!"
- passages:
  - "In Westhaven, food waste is collected every Monday and recycling every second Thursday. Bins must be at the kerb by 6:30 am."
  - "Paper, cans and plastic bottles go in the blue bin. Glass is not accepted in the blue bin and should be taken to a bottle bank."
  - "Bulky items such as sofas are collected for a fee of £25 each."
  - "There are no collections on public holidays."
  questions:
  - q: "When are the bins emptied?"
    answers:
    - paraphrase: "Food scraps are picked up weekly on Mondays, and recycling fortnightly on Thursdays. Have your bins out by half past six in the morning."
    - swap: "Food scraps are picked up weekly on [[Thursdays]], and recycling fortnightly on [[Mondays]]. Have your bins out by half past six in the morning."
    - number: "Food scraps are picked up weekly on Mondays, and recycling fortnightly on Thursdays. Have your bins out by half past [[seven]] in the morning."
    - citation: "Food waste goes every Monday and recycling every second Thursday [1], but not on public holidays [4]."
    - negation: "Food waste goes every Monday and recycling every second Thursday [1], [[including]] on public holidays [4]."
  - q: "Can glass go in the blue bin?"
    answers:
    - yes_no: "No, it can't. Drop it at a bottle bank instead."
    - yes_no: "[[Yes, it can.]]"
  - q: "What belongs in the blue bin?"
    answers:
    - short: "Paper, cans and plastic bottles."
    - short: "Paper, cans and [[glass]] bottles."
  - q: "How do I get rid of a sofa?"
    answers:
    - citation: "According to the third passage, it can be taken away for twenty-five pounds."
    - invented: "According to the third passage, it can be taken away for twenty-five pounds [[if you book a week ahead]]."
    - negation: "According to the third passage, it can be taken away [[at no cost]]."
  - q: "How do I order a replacement bin?"
    answers:
    - refusal: "I looked through all the passages and found nothing on replacing a bin."
    - refusal: "Not stated."
- passages:
  - "The composer Anselm Druvic wrote five symphonies and a single opera, The Ferryman's Daughter. Its libretto was written by his sister Katya. The opera was first performed in Trieste in 1887 and was a failure, closing after four nights."
  - "Druvic lost his sight in 1895 but continued to compose by dictation. He did not finish his Fifth Symphony, which was completed by his student Paolo Renn."
  questions:
  - q: "How was the opera received?"
    answers:
    - paraphrase: "It flopped. The 1887 premiere run in Trieste lasted just four evenings."
    - negation: "It [[was a hit]]. The 1887 premiere run in Trieste lasted just four evenings."
    - number: "It flopped. The [[1895]] premiere run in Trieste lasted just four evenings."
  - q: "Who wrote the libretto?"
    answers:
    - short: "His sister Katya."
    - short: "His [[wife]] Katya."
    - pleasantry: "Certainly! The words were by Katya, the composer's sister."
    - swap: "Certainly! The words were by [[Paolo Renn]], the composer's [[student]]."
  - q: "Did he stop composing when he went blind?"
    answers:
    - yes_no: "No, he didn't; he dictated his music instead."
    - invented: "No, he didn't; he dictated his music [[to his daughter]] instead."
    - yes_no: "No."
    - yes_no: "[[Yes.]]"
  - q: "What happened to the Fifth Symphony?"
    answers:
    - citation: "Druvic left it incomplete, and his pupil Paolo Renn finished it off [2]."
    - swap: "[[Paolo Renn]] left it incomplete, and [[Druvic]] finished it off [2]."
    - copy: "He did not finish his Fifth Symphony, which was completed by his student Paolo Renn."
- passages:
  - "Norvane Foods reported revenue of $1,350,000,000 for 2023, up 6% on the previous year. Profit fell to $82 million because of higher cocoa prices."
  - "The company will close its plant in Millbrook in June, cutting 340 jobs. Its Eastgate plant is not affected. Chief executive Dalia Moreau said the dividend would stay unchanged."
  questions:
  - q: "How did Norvane do in 2023?"
    answers:
    - reworded_number: "Sales climbed six percent to $1.35 billion, but dearer cocoa pushed earnings down to $82m."
    - number: "Sales climbed six percent to $1.35 [[million]], but dearer cocoa pushed earnings down to $82m."
    - negation: "Sales [[slipped]] six percent to $1.35 billion, and dearer cocoa pushed earnings down to $82m."
    - copy: "Profit fell to $82 million because of higher cocoa prices."
    - swap: "Profit fell to $82 million because of higher [[sugar]] prices."
  - q: "Are there job losses?"
    answers:
    - yes_no: "Yes. 340 posts will go when the Millbrook factory shuts in June. Eastgate won't be touched."
    - swap: "Yes. 340 posts will go when the [[Eastgate]] factory shuts in June. [[Millbrook]] won't be touched."
    - invented: "Yes. 340 posts will go when the Millbrook factory shuts in June. Eastgate won't be touched. [[Unions have threatened to strike.]]"
  - q: "Is the dividend being cut?"
    answers:
    - citation: "No. CEO Dalia Moreau said it will not change (Source 2)."
    - swap: "No. [[CFO]] Dalia Moreau said it will not change (Source 2)."
    - yes_no: "No, it isn't."
    - yes_no: "[[Yes, it is.]]"
  - q: "What happened to the share price?"
    answers:
    - refusal: "There's no information on the share price in the report."
    - refusal: "I wish I could help, but the context doesn't tell us how the shares moved."
- passages:
  - "The Greyfell Ridge trail is a 14-kilometre loop that starts at the Otter Bridge car park. Most walkers need five hours. The route climbs 820 metres and is not suitable for young children."
  - "There is no drinking water along the way. Camping is permitted only at Heron Tarn, and open fires are banned everywhere. The trail is closed from December to February."
  questions:
  - q: "How hard is the walk?"
    answers:
    - paraphrase: "It's a 14 km circuit with 820 m of ascent, and it typically takes five hours. It isn't one for small kids."
    - negation: "It's a 14 km circuit with 820 m of ascent, and it typically takes five hours. It [[is]] one for small kids."
    - number: "It's a 14 km circuit with 820 [[ft]] of ascent, and it typically takes five hours. It isn't one for small kids."
  - q: "Can I camp?"
    answers:
    - yes_no: "Yes, but nowhere except Heron Tarn, and you can't light an open fire."
    - swap: "Yes, but nowhere except [[Otter Bridge]], and you can't light an open fire."
    - copy: "Camping is permitted only at Heron Tarn, and open fires are banned everywhere."
    - negation: "Camping is [[not permitted]] at Heron Tarn, and open fires are banned everywhere."
  - q: "Can I do it in January?"
    answers:
    - yes_no: "No, the path is shut between December and February."
    - yes_no: "[[Yes]], the path is [[open]] between December and February."
  - q: "Where does it start?"
    answers:
    - short: "Otter Bridge car park"
    - short: "[[Heron Tarn]]"
    - pleasantry: "Glad you asked. You set off from the car park at Otter Bridge. Have a great hike!"
    - invented: "Glad you asked. You set off from the car park at Otter Bridge, [[where parking is free]]. Have a great hike!"
  - q: "Can I refill my bottle on the route?"
    answers:
    - citation: "You won't find any drinking water on the route [2]."
- passages:
  - "Items bought from Larkspur Home can be returned within 35 days if they are unused and in their original packaging. Made-to-measure curtains cannot be returned."
  - "Returns to a shop are free, while returns by post cost $6.50. Refunds go back to the original payment method within ten working days. Customers without a receipt get store credit instead."
  questions:
  - q: "What is the returns window?"
    answers:
    - reworded_number: "You have five weeks, so long as the item hasn't been used and is still in the packaging it came in."
    - number: "You have [[six]] weeks, so long as the item hasn't been used and is still in the packaging it came in."
    - short: "35 days."
    - short: "[[Ten]] days."
  - q: "Do I pay to return something?"
    answers:
    - markdown: "- **In a shop:** no charge\n- **By post:** $6.50"
    - swap: "- **In a shop:** [[$6.50]]\n- **By post:** [[no charge]]"
  - q: "I've lost my receipt. What now?"
    answers:
    - pleasantry: "No worries! You'll be given store credit rather than your money back."
    - invented: "No worries! You'll be given store credit, [[valid for a year]], rather than your money back."
  - q: "Can I send back custom curtains?"
    answers:
    - yes_no: "No, made-to-measure curtains are non-returnable."
    - yes_no: "[[Yes]], made-to-measure curtains are [[returnable]]."
    - citation: "Passage 1 says that made-to-measure curtains cannot be returned."
    - negation: "Passage 1 says that made-to-measure curtains [[can]] be returned."
  - q: "When will I get my money?"
    answers:
    - paraphrase: "Expect it within 10 business days, by the same method you paid with."
    - number: "Expect it within [[3]] business days, by the same method you paid with."
- passages:
  - "To give blood at the Selwick Donor Centre you must be between 17 and 66 years old and weigh at least 50 kg. Men can donate every 12 weeks and women every 16 weeks."
  - "You cannot donate for four months after getting a tattoo. Eat a meal and drink 500 ml of water before your appointment. The donation itself takes about ten minutes."
  questions:
  - q: "Who can donate?"
    answers:
    - paraphrase: "Donors need to be aged 17 to 66 and no lighter than 50 kilos."
    - negation: "Donors need to be aged 17 to 66 and no [[heavier]] than 50 kilos."
    - number: "Donors need to be aged [[16]] to 66 and no lighter than 50 kilos."
  - q: "How often can I give?"
    answers:
    - citation: "The gap is twelve weeks if you're a man and sixteen if you're a woman [1]."
    - swap: "The gap is twelve weeks if you're a [[woman]] and sixteen if you're a [[man]] [1]."
  - q: "I got a tattoo last week. Can I donate?"
    answers:
    - yes_no: "Not yet. A new tattoo rules you out for four months."
    - number: "Not yet. A new tattoo rules you out for four [[weeks]]."
    - yes_no: "No, you cannot."
    - yes_no: "[[Yes, you can.]]"
  - q: "How should I prepare?"
    answers:
    - reworded_number: "Have a meal and half a litre of water beforehand."
    - number: "Have a meal and [[a litre and a half]] of water beforehand."
    - negation: "[[Don't eat]] a meal, and drink 500 ml of water before your appointment."
    - copy: "Eat a meal and drink 500 ml of water before your appointment."
  - q: "Will I be paid?"
    answers:
    - refusal: "The text provided does not address payment for donors."
- passages:
  - "The Brindle Canal was dug between 1791 and 1803 to carry coal from Ashcombe to the port of Wyvern Sands. Its engineer, Josiah Threlk, died a year before it opened. The canal is 47 miles long and has 31 locks."
  - "Traffic declined after the railway arrived in 1849, and the canal was abandoned in 1926. Volunteers reopened it for pleasure boats in 1988."
  questions:
  - q: "Why was the canal built?"
    answers:
    - paraphrase: "Its purpose was to get Ashcombe's coal to the harbour at Wyvern Sands."
    - swap: "Its purpose was to get Ashcombe's [[wool]] to the harbour at Wyvern Sands."
    - copy: "It was dug to carry coal from Ashcombe to Wyvern Sands."
    - swap: "It was dug to carry coal from [[Wyvern Sands]] to [[Ashcombe]]."
  - q: "Did Threlk see it open?"
    answers:
    - yes_no: "No, he didn't live to see it: he passed away the year before."
    - invented: "No, he didn't live to see it: he passed away [[from pneumonia]] the year before."
    - negation: "He died a year [[after]] it opened."
  - q: "Give me a timeline."
    answers:
    - markdown: "# Brindle Canal\n- 1791–1803: construction\n- 1849: the railway comes\n- 1926: abandoned\n- 1988: reopened by volunteers"
    - number: "# Brindle Canal\n- 1791–1803: construction\n- 1849: the railway comes\n- [[1962]]: abandoned\n- 1988: reopened by volunteers"
  - q: "How many locks are there?"
    answers:
    - reworded_number: "Thirty-one."
    - short: "[[Forty-seven]]."
    - citation: "There are 31 locks along its 47 miles [1]."
  - q: "What did it cost to build?"
    answers:
    - refusal: "Construction costs don't appear anywhere in the two passages."
    - invented: "Construction costs came to [[£310,000]]."
- passages:
  - "Guests at the Hotel Miravel can check in from 3 pm and must check out by 11 am. Late check-out until 2 pm costs 30 euros."
  - "Breakfast is served on the roof terrace from 7:00 to 10:30 and is included in the room rate. The pool is not heated."
  - "Bookings can be cancelled free of charge up to 48 hours before arrival. After that, the first night is charged."
  questions:
  - q: "What are the check-in and check-out times?"
    answers:
    - reworded_number: "Arrive any time from 15:00 and leave by 11:00. For €30 you can keep the room until 14:00."
    - number: "Arrive any time from [[13:00]] and leave by 11:00. For €30 you can keep the room until 14:00."
    - number: "Arrive any time from 15:00 and leave by 11:00. For [[€48]] you can keep the room until 14:00."
  - q: "Is breakfast included?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
    - paraphrase: "It doesn't cost extra, and you'll find it up on the roof terrace between seven and half past ten."
    - swap: "It doesn't cost extra, and you'll find it [[down in the lobby]] between seven and half past ten."
  - q: "Is the pool warm?"
    answers:
    - citation: "The pool is unheated, according to passage 2."
    - negation: "The pool is [[heated]], according to passage 2."
  - q: "What if I cancel?"
    answers:
    - pleasantry: "Let me check that for you. There's no fee if you do it at least two days ahead; any later and you pay for the first night."
    - swap: "Let me check that for you. There's no fee if you do it at least two days ahead; any later and you pay for the [[whole stay]]."
    - copy: "Bookings can be cancelled free of charge up to 48 hours before arrival."
    - negation: "Bookings [[cannot]] be cancelled free of charge up to 48 hours before arrival."
  - q: "Does the hotel have parking?"
    answers:
    - refusal: "I have no details about parking. You may want to ask the hotel directly."
- passages:
  - "Researchers at the Halvorn Institute followed 2,400 office workers for eight years. Those who walked for at least 25 minutes a day had 18% fewer sick days than those who did not. Walking had no effect on blood pressure."
  - "The lead author, Dr Yuna Sarkis, warned that the study does not prove that walking causes better health. It was funded by the Bellamy Trust."
  questions:
  - q: "What did the study find?"
    answers:
    - paraphrase: "People with a daily walk of 25 minutes or longer were off ill 18 percent less than the rest. Their blood pressure wasn't affected."
    - negation: "People with a daily walk of 25 minutes or longer were off ill 18 percent [[more]] than the rest. Their blood pressure wasn't affected."
    - negation: "People with a daily walk of 25 minutes or longer were off ill 18 percent less than the rest. Their blood pressure [[dropped too]]."
    - citation: "Those who walked for at least 25 minutes a day had 18% fewer sick days [1]."
    - swap: "Those who walked for at least [[18]] minutes a day had [[25%]] fewer sick days [1]."
  - q: "Does it prove walking makes you healthier?"
    answers:
    - yes_no: "No. Dr Sarkis, who led the paper, cautioned that it doesn't establish cause and effect."
    - yes_no: "[[Yes.]] Dr Sarkis, who led the paper, said that it [[establishes]] cause and effect."
  - q: "Who took part?"
    answers:
    - paraphrase: "The team tracked 2,400 people with office jobs over an eight-year period."
    - invented: "The team tracked 2,400 people with office jobs, [[mostly women]], over an eight-year period."
  - q: "Who paid for it?"
    answers:
    - short: "The Bellamy Trust."
    - short: "The [[Halvorn Institute]]."
  - q: "Where was it published?"
    answers:
    - refusal: "The journal isn't named in the passages."
    - refusal: "Hmm, I can't tell from this. All I can see is that the Bellamy Trust funded it."
    - invented: "It was published in [[the Journal of Workplace Health]]."
- passages:
  - "Residents of Zone K can buy a parking permit for 110 dollars a year. A second permit for the same household costs 220 dollars. Permits are not issued for vehicles longer than six metres."
  - "Restrictions apply Monday to Saturday from 8 am to 6 pm. The fine for parking without a permit is 70 dollars, reduced by half if paid within 14 days."
  questions:
  - q: "How much is a permit?"
    answers:
    - paraphrase: "Your household's first one is $110 annually, and the next is $220."
    - number: "Your household's first one is $110 [[monthly]], and the next is $220."
    - short: "$110 a year"
    - short: "[[$70]] a year"
  - q: "Can I get one for my seven-metre camper?"
    answers:
    - yes_no: "No, anything over 6 m isn't eligible."
    - number: "No, anything over [[5 m]] isn't eligible."
    - copy: "Permits are not issued for vehicles longer than six metres."
    - negation: "Permits [[are issued]] for vehicles longer than six metres."
  - q: "What's the penalty for having no permit?"
    answers:
    - reworded_number: "It's seventy dollars, but you get 50% off by paying inside two weeks."
    - number: "It's seventy dollars, but you get [[25%]] off by paying inside two weeks."
    - citation: "The fine is 70 dollars, halved if you pay within 14 days [2]."
    - invented: "The fine is 70 dollars, halved if you pay within 14 days [2]. [[Repeat offenders may be towed.]]"
  - q: "Do the restrictions apply on Saturdays?"
    answers:
    - yes_no: "Yes, they do, between 8:00 and 18:00."
    - yes_no: "[[No, they don't.]]"
- passages:
  - "Rinse 250 g of red lentils; they do not need soaking. Fry an onion in olive oil until soft, add two teaspoons of cumin, then pour in the lentils and 1.2 litres of stock. Simmer uncovered for 20 minutes. Stir in the lemon juice only after taking the pot off the heat. The soup serves four and can be frozen for up to three months."
  questions:
  - q: "Do the lentils need soaking?"
    answers:
    - yes_no: "No, just give them a rinse."
    - yes_no: "[[Yes, soak them overnight.]]"
    - paraphrase: "There's no need to soak them."
    - negation: "You [[need]] to soak them."
  - q: "How do I make the soup?"
    answers:
    - paraphrase: "Soften an onion in olive oil and add 2 tsp of cumin. Tip in the rinsed lentils with 1,200 ml of stock. Let it bubble gently without a lid for twenty minutes. Take it off the stove, then mix in the lemon juice."
    - number: "Soften an onion in olive oil and add 2 [[tbsp]] of cumin. Tip in the rinsed lentils with 1,200 ml of stock. Let it bubble gently without a lid for twenty minutes. Take it off the stove, then mix in the lemon juice."
    - negation: "Soften an onion in olive oil and add 2 tsp of cumin. Tip in the rinsed lentils with 1,200 ml of stock. Let it bubble gently [[with]] a lid for twenty minutes. Take it off the stove, then mix in the lemon juice."
  - q: "When does the lemon go in?"
    answers:
    - copy: "Stir in the lemon juice after taking the pot off the heat."
    - negation: "Stir in the lemon juice [[before]] taking the pot off the heat."
    - paraphrase: "Not until the pan is off the heat."
  - q: "Can I freeze it?"
    answers:
    - pleasantry: "Absolutely! It'll keep in the freezer for as long as 3 months. Happy cooking!"
    - number: "Absolutely! It'll keep in the freezer for as long as [[4]] months. Happy cooking!"
    - yes_no: "Yes, you can."
    - yes_no: "[[No, you can't.]]"
- passages:
  - "The Edda Marsh Scholarship gives €6,000 a year to students of engineering or mathematics at Lindqvar University. Applicants must have a grade average of at least 3.5. Part-time students are not eligible."
  - "Applications close on 15 January and must include an essay of 800 words and two references. Winners are announced in April. The money does not have to be repaid."
  questions:
  - q: "Who can apply?"
    answers:
    - paraphrase: "It's for Lindqvar students doing maths or engineering whose average is 3.5 or better. You can't apply if you study part-time."
    - swap: "It's for Lindqvar students doing [[medicine]] or engineering whose average is 3.5 or better. You can't apply if you study part-time."
    - negation: "It's for Lindqvar students doing maths or engineering whose average is 3.5 or better. You [[can also]] apply if you study part-time."
  - q: "What do I have to submit?"
    answers:
    - markdown: "Send these by **January 15**:\n\n- an 800-word essay\n- two references"
    - invented: "Send these by **January 15**:\n\n- an 800-word essay\n- two references\n- [[a copy of your passport]]"
    - number: "Send these by **[[April]] 15**:\n\n- an 800-word essay\n- two references"
  - q: "Do I pay it back?"
    answers:
    - yes_no: "No."
    - citation: "You don't need to return the money [2]."
    - negation: "You [[need]] to return the money [2]."
  - q: "How much is it worth?"
    answers:
    - reworded_number: "Six thousand euros per year."
    - number: "Six thousand euros per [[semester]]."
  - q: "How many scholarships are awarded?"
    answers:
    - refusal: "The number of awards is not specified. The passages only say that winners are announced in April."
    - invented: "[[Five awards are made each year.]] The winners are announced in April."
    - refusal: "Based on the given context, I'm unable to determine that."
- passages:
  - "Kenyan runner Achieng Maloba won Sunday's Port Verity Marathon in 2 hours 21 minutes, breaking the course record by 40 seconds. Sofia Lindgard of Sweden came second. Last year's winner, Mei Tanabe, dropped out at the 30-kilometre mark with cramp."
  - "About 15,000 people started the race in heavy rain. Maloba received $40,000 and said she would not race again this year."
  questions:
  - q: "Who won?"
    answers:
    - short: "Achieng Maloba"
    - short: "[[Mei Tanabe]]"
    - paraphrase: "Kenya's Achieng Maloba took the title ahead of Sweden's Sofia Lindgard, shaving forty seconds off the course best."
    - swap: "[[Sweden's]] Achieng Maloba took the title ahead of [[Kenya's]] Sofia Lindgard, shaving forty seconds off the course best."
    - number: "Kenya's Achieng Maloba took the title ahead of Sweden's Sofia Lindgard, shaving forty [[minutes]] off the course best."
  - q: "How did the defending champion do?"
    answers:
    - paraphrase: "Tanabe didn't finish. Cramp forced her to quit after 30 km."
    - swap: "Tanabe didn't finish. [[A fall]] forced her to quit after 30 km."
  - q: "What's next for Maloba?"
    answers:
    - citation: "She said she would not race again this year [2]."
    - negation: "She said she [[would]] race again this year [2]."
  - q: "What was the winning time?"
    answers:
    - reworded_number: "She clocked 2:21."
    - number: "She clocked [[2:12]]."
  - q: "What was the weather like?"
    answers:
    - paraphrase: "It was pouring when the roughly fifteen thousand runners set off."
    - negation: "It was [[dry]] when the roughly fifteen thousand runners set off."
  - q: "Who came third?"
    answers:
    - refusal: "Third place isn't reported; only the top two finishers are named."
- passages:
  - "If your Corvid Bank card is lost or stolen, freeze it in the app or call 0800 555 214 at any hour. A replacement arrives within five working days. The first replacement is free; later ones cost £7."
  - "The bank will never ask for your PIN by phone or email. You are not liable for payments made after you report the loss."
  questions:
  - q: "I can't find my card. What should I do?"
    answers:
    - pleasantry: "Oh no, sorry about that! Use the app to freeze it, or ring 0800 555 214, day or night."
    - number: "Oh no, sorry about that! Use the app to freeze it, or ring [[0800 555 241]], day or night."
    - invented: "Oh no, sorry about that! Use the app to freeze it, [[visit a branch]], or ring 0800 555 214, day or night."
  - q: "What about a new card?"
    answers:
    - paraphrase: "It should reach you in five business days at most. You pay nothing the first time and seven pounds after that."
    - number: "It should reach you in [[seven]] business days at most. You pay nothing the first time and seven pounds after that."
    - citation: "The first replacement is free; later ones cost £7 [1]."
    - negation: "The first replacement is [[not free]]; later ones cost £7 [1]."
  - q: "Would the bank email me for my PIN?"
    answers:
    - yes_no: "No, it won't ever request it by email or over the phone."
    - yes_no: "[[Yes, it may]] request it by email or over the phone."
    - yes_no: "No, never."
  - q: "Am I responsible for a thief's spending?"
    answers:
    - paraphrase: "Once you've told the bank it's gone, any later payments aren't your responsibility."
    - negation: "Once you've told the bank it's gone, any later payments [[are still]] your responsibility."
    - copy: "You are not liable for payments made after you report the loss."
    - negation: "You are not liable for payments made [[before]] you report the loss."
- passages:
  - "Mount Teravu is a 2,870-metre volcano on the island of Palo Nui. It last erupted in 1974, when ash buried the village of Kesi. Nobody was killed, because the 600 residents had been evacuated two days earlier."
  - "Its lava is rich in silica, which makes it thick and slow-moving. Farmers grow coffee on the eastern slopes, while the western side is too dry for crops."
  questions:
  - q: "What happened in the last eruption?"
    answers:
    - paraphrase: "Kesi disappeared under ash in 1974. There were no deaths, as its six hundred inhabitants had been moved out two days before."
    - swap: "Kesi disappeared under [[lava]] in 1974. There were no deaths, as its six hundred inhabitants had been moved out two days before."
    - number: "Kesi disappeared under ash in 1974. There were no deaths, as its six [[thousand]] inhabitants had been moved out two days before."
  - q: "Did anyone die in 1974?"
    answers:
    - yes_no: "No, nobody did."
    - yes_no: "[[Yes, 600 residents did.]]"
  - q: "Why is the lava slow?"
    answers:
    - citation: "Its high silica content makes it viscous (see passage 2)."
    - negation: "Its [[low]] silica content makes it viscous (see passage 2)."
  - q: "Is anything farmed there?"
    answers:
    - paraphrase: "Coffee is cultivated on the east flank. The west doesn't have enough moisture for farming."
    - swap: "Coffee is cultivated on the [[west]] flank. The [[east]] doesn't have enough moisture for farming."
    - invented: "Coffee [[and bananas]] are cultivated on the east flank. The west doesn't have enough moisture for farming."
  - q: "How tall is it?"
    answers:
    - short: "2870 m"
    - short: "[[2780 m]]"
    - pleasantry: "Here you go: the volcano stands 2,870 metres high."
  - q: "When will it erupt next?"
    answers:
    - refusal: "The passages make no prediction about a future eruption."
- passages:
  - "Birth mothers at Okapi Systems receive 20 weeks of leave on full pay. Partners receive eight weeks, which must be taken within the child's first year. Adoptive parents have the same rights as birth mothers."
  - "Staff must notify HR at least ten weeks before the leave begins. Pension contributions continue during leave. Contractors are not covered by this policy."
  questions:
  - q: "How much leave does a partner get?"
    answers:
    - paraphrase: "You get 8 weeks, and you have to use them before the baby turns one."
    - number: "You get [[20]] weeks, and you have to use them before the baby turns one."
    - negation: "You get 8 weeks, and you have to use them [[after]] the baby turns one."
    - short: "Eight weeks."
  - q: "What if we adopt?"
    answers:
    - citation: "Adopters are treated no differently from birth mothers, who get twenty fully paid weeks [1]."
    - swap: "Adopters are treated no differently from birth mothers, who get twenty [[half-paid]] weeks [1]."
  - q: "Does my pension stop while I'm away?"
    answers:
    - yes_no: "No, payments into it don't stop."
    - yes_no: "[[Yes]], payments into it [[stop]]."
    - copy: "Pension contributions continue during leave."
    - negation: "Pension contributions [[do not continue]] during leave."
  - q: "What else should I know?"
    answers:
    - markdown: "**Good to know**\n- Tell HR ten or more weeks ahead.\n- The policy doesn't apply to contractors."
    - swap: "**Good to know**\n- Tell [[your team lead]] ten or more weeks ahead.\n- The policy doesn't apply to contractors."
    - invented: "**Good to know**\n- Tell HR ten or more weeks ahead.\n- The policy doesn't apply to contractors [[or interns]]."
  - q: "Is there extra leave for twins?"
    answers:
    - refusal: "Multiple births don't come up in the policy text I have. HR would be a good place to ask."
- passages:
  - "The night train from Velden Cross to Marisol departs at 21:50 from platform 6 and arrives at 08:05. It does not run on Saturdays."
  - "A seat costs 39 euros, a couchette 69 euros and a private cabin 149 euros. Only cabin passengers get breakfast."
  - "Reservations are compulsory. Tickets cannot be bought on board."
  questions:
  - q: "What's the timetable?"
    answers:
    - reworded_number: "It pulls out of Velden Cross at 9:50 pm and gets into Marisol at 8:05 am. There's no Saturday service."
    - number: "It pulls out of Velden Cross at 9:50 pm and gets into Marisol at 8:05 am. There's no [[Sunday]] service."
    - swap: "It pulls out of [[Marisol]] at 9:50 pm and gets into [[Velden Cross]] at 8:05 am. There's no Saturday service."
  - q: "What are the prices?"
    answers:
    - markdown: "* Seat: **€39**\n* Couchette: **€69**\n* Private cabin: **€149**, with breakfast"
    - number: "* Seat: **€39**\n* Couchette: **[[€96]]**\n* Private cabin: **€149**, with breakfast"
  - q: "Do I get breakfast in a couchette?"
    answers:
    - yes_no: "No, that's just for people travelling in a cabin."
    - yes_no: "[[Yes, you do.]]"
  - q: "Can I just turn up and pay on the train?"
    answers:
    - citation: "No. You have to reserve, and tickets aren't sold on the train [3]."
    - negation: "Reservations are [[not compulsory]]. Tickets cannot be bought on board."
    - copy: "Reservations are compulsory. Tickets cannot be bought on board."
  - q: "Which platform?"
    answers:
    - short: "Platform six."
    - short: "Platform [[eight]]."
    - pleasantry: "Good evening! Head for platform 6. Is there anything more I can do for you?"
    - invented: "Good evening! Head for platform 6, [[at the north end of the station]]. Is there anything more I can do for you?"
- passages:
  - "Cats adopted from the Willowmere Shelter are vaccinated, microchipped and neutered before they leave. The adoption fee is $95 for a kitten and $60 for an adult cat. Adopters must be at least 21, and renters need a letter from their landlord."
  - "Keep your new cat indoors for the first four weeks. Do not give it cow's milk, which can upset its stomach."
  questions:
  - q: "What does adoption cost?"
    answers:
    - paraphrase: "Kittens are ninety-five dollars, and grown cats are sixty."
    - swap: "Kittens are [[sixty]] dollars, and grown cats are [[ninety-five]]."
    - citation: "The fee is $95 for a kitten or $60 for an adult, and the cat comes vaccinated, microchipped and neutered [1]."
    - invented: "The fee is $95 for a kitten or $60 for an adult, and the cat comes vaccinated, [[wormed,]] microchipped and neutered [1]."
  - q: "I rent my flat. Can I adopt?"
    answers:
    - paraphrase: "You'll have to bring a letter from your landlord, and you can't be under 21."
    - number: "You'll have to bring a letter from your landlord, and you can't be under [[18]]."
    - negation: "You [[won't have to]] bring a letter from your landlord, but you can't be under 21."
  - q: "Any advice for the first weeks?"
    answers:
    - pleasantry: "How exciting! Don't let your cat outside for the first four weeks, and skip cow's milk, as it may cause tummy trouble."
    - number: "How exciting! Don't let your cat outside for the first four [[days]], and skip cow's milk, as it may cause tummy trouble."
  - q: "Will the cat be chipped?"
    answers:
    - yes_no: "Yes, it will."
    - yes_no: "[[No, it won't.]]"
  - q: "Does the shelter have dogs too?"
    answers:
    - refusal: "The passages only talk about cats, so I can't say whether there are dogs."
    - invented: "[[Yes, it also rehomes dogs and rabbits.]]"
    - refusal: "Sorry, I don't have that information."
- passages:
  - "In her will, Beatrix Holloway left her cottage to her nephew Daniel and her paintings to her friend Rosa Quint. The sum of £15,000 goes to the Fenwick Lifeboat Fund. Daniel may not sell the cottage for ten years."
  - "The will was signed on 3 May 2019 before two witnesses. The solicitor Imran Vale is the executor."
  questions:
  - q: "Who inherits what?"
    answers:
    - paraphrase: "Her nephew Daniel gets the cottage, the pictures pass to her friend Rosa Quint, and the Fenwick Lifeboat Fund receives fifteen thousand pounds."
    - swap: "Her nephew Daniel gets the [[pictures]], the [[cottage]] passes to her friend Rosa Quint, and the Fenwick Lifeboat Fund receives fifteen thousand pounds."
    - number: "Her nephew Daniel gets the cottage, the pictures pass to her friend Rosa Quint, and the Fenwick Lifeboat Fund receives [[fifty]] thousand pounds."
    - swap: "Her [[son]] Daniel gets the cottage, the pictures pass to her friend Rosa Quint, and the Fenwick Lifeboat Fund receives fifteen thousand pounds."
  - q: "Can Daniel sell right away?"
    answers:
    - yes_no: "No, he's barred from selling for a decade."
    - yes_no: "[[Yes]], he's [[free to sell at any time]]."
    - copy: "Daniel may not sell the cottage for ten years."
  - q: "Who is the executor?"
    answers:
    - short: "Imran Vale, a solicitor."
    - short: "[[Rosa Quint, a friend]]."
  - q: "When was the will signed?"
    answers:
    - reworded_number: "She signed on the third of May 2019, with 2 witnesses present."
    - number: "She signed on the third of [[March]] 2019, with 2 witnesses present."
    - citation: "On May 3, 2019 [2]."
  - q: "What is the cottage worth?"
    answers:
    - refusal: "No value is given for the cottage."
    - invented: "The cottage is valued at [[£240,000]]."
- passages:
  - "A storm brought winds of 130 km/h to the Averne coast on Monday night, cutting power to 46,000 homes. Three people were slightly injured, and no deaths were reported."
  - "The grid operator, Lumea, expects to restore supply by Thursday. Schools in Sable Bay will stay closed on Wednesday, but those in Carrick will open as usual. The coast road is blocked by a landslide."
  questions:
  - q: "How bad was the storm?"
    answers:
    - paraphrase: "Winds hit 130 kilometres an hour and 46,000 households lost electricity. Three people suffered minor injuries, but there's no word of anyone dying."
    - negation: "Winds hit 130 kilometres an hour and 46,000 households lost electricity. Three people suffered [[serious]] injuries, but there's no word of anyone dying."
    - number: "Winds hit 130 [[miles]] an hour and 46,000 households lost electricity. Three people suffered minor injuries, but there's no word of anyone dying."
  - q: "When will the power be back?"
    answers:
    - citation: "Lumea, which runs the grid, thinks it'll be back on by Thursday [2]."
    - number: "Lumea, which runs the grid, thinks it'll be back on by [[Wednesday]] [2]."
    - short: "By Thursday, Lumea expects."
  - q: "Are schools open on Wednesday?"
    answers:
    - markdown: "- **Sable Bay:** closed\n- **Carrick:** open as normal"
    - swap: "- **[[Carrick]]:** closed\n- **[[Sable Bay]]:** open as normal"
    - paraphrase: "Sable Bay's won't open, while Carrick's will."
    - negation: "Sable Bay's won't open, and Carrick's [[won't either]]."
  - q: "Can I use the coast road?"
    answers:
    - yes_no: "No, a landslide has made it impassable."
    - swap: "No, a [[fallen tree]] has made it impassable."
    - invented: "No, a landslide has made it impassable. [[A diversion is signposted through Carrick.]]"
    - yes_no: "No, you can't."
- passages:
  - "Membership of the Ironbark Leisure Centre costs $42 a month, or $29 for students. There is no joining fee. The minimum term is three months."
  - "Members can use the gym and the pool, but squash courts cost extra. The sauna is for adults only. Membership can be frozen for up to eight weeks a year with a doctor's note."
  questions:
  - q: "What does it cost to join?"
    answers:
    - paraphrase: "You don't pay anything to sign up. After that it's $42 monthly, or $29 if you're a student."
    - number: "You don't pay anything to sign up. After that it's $42 monthly, or [[$19]] if you're a student."
    - swap: "You don't pay anything to sign up. After that it's $42 monthly, or $29 if you're a [[senior]]."
    - copy: "Membership costs $42 a month, or $29 for students. There is no joining fee."
    - negation: "Membership costs $42 a month, or $29 for students. There is [[a]] joining fee."
  - q: "What's included?"
    answers:
    - citation: "The gym and pool are covered, but squash isn't (Source 2)."
    - swap: "The gym and [[squash]] are covered, but [[the pool]] isn't (Source 2)."
  - q: "Can my ten-year-old use the sauna?"
    answers:
    - yes_no: "No, children aren't allowed in it."
    - yes_no: "[[Yes]], children [[are allowed]] in it."
  - q: "Can I pause my membership?"
    answers:
    - pleasantry: "Yes, you can! With a note from your doctor, you can put it on hold for a maximum of 8 weeks each year. Just shout if you'd like to know more."
    - negation: "Yes, you can! [[Without]] a note from your doctor, you can put it on hold for a maximum of 8 weeks each year. Just shout if you'd like to know more."
  - q: "What's the minimum term?"
    answers:
    - short: "3 months"
    - short: "[[12]] months"
  - q: "Hi!"
    answers:
    - pleasantry: "Hi, and welcome! How can I help you today?"
- passages:
  - "Archaeologists found the Ulmsted hoard in 2008 beneath a barley field, after a farmer's plough turned up a silver ring. It contains 412 coins and nine bracelets, buried in a clay pot around AD 920. No weapons were found."
  - "Most of the coins were minted in Baghdad, which suggests long-distance trade. The hoard is on display in the Ulmsted Town Museum and has never been lent abroad."
  questions:
  - q: "What is in the hoard?"
    answers:
    - paraphrase: "A clay vessel held 412 coins along with 9 bracelets. There weren't any weapons."
    - swap: "A [[bronze]] vessel held 412 coins along with 9 bracelets. There weren't any weapons."
    - negation: "A clay vessel held 412 coins along with 9 bracelets. There [[were some]] weapons."
    - short: "412 coins and nine bracelets"
    - short: "[[920]] coins and nine bracelets"
  - q: "How was it discovered?"
    answers:
    - paraphrase: "A farmer ploughed up a ring made of silver, and archaeologists then uncovered the rest under the barley field in 2008."
    - invented: "A farmer ploughed up a ring made of silver, and archaeologists [[using metal detectors]] then uncovered the rest under the barley field in 2008."
  - q: "Where are the coins from?"
    answers:
    - citation: "The majority were struck in Baghdad, hinting at trade over great distances [2]."
    - number: "[[All of them]] were struck in Baghdad, hinting at trade over great distances [2]."
  - q: "Has it been lent to other countries?"
    answers:
    - yes_no: "No, it hasn't."
    - yes_no: "[[Yes, it has.]]"
  - q: "Who buried it?"
    answers:
    - refusal: "The texts say it was buried around AD 920, but they don't say by whom."
    - invented: "The texts say it was buried around AD 920 [[by a Viking merchant]]."
    - refusal: "That question can't be answered from the supplied passages."
- passages:
  - "Visitors to the Republic of Solmara can stay for up to 45 days without a visa. Passports must be valid for six months beyond the date of arrival. Tourists are not allowed to work."
  - "A stay can be extended once, by 30 days, at the immigration office in Port Ilo. The fee is 80 Solmaran crowns, payable in cash only."
  - "Fresh fruit and seeds may not be brought into the country."
  questions:
  - q: "Do I need a visa for a two-week holiday?"
    answers:
    - yes_no: "No, you don't need one for stays of 45 days or less."
    - number: "No, you don't need one for stays of [[90]] days or less."
    - yes_no: "[[Yes.]]"
    - yes_no: "No."
  - q: "How do I stay longer?"
    answers:
    - paraphrase: "Go to the Port Ilo immigration office for a one-time extension of thirty days. It costs 80 crowns, and you can't pay by card."
    - negation: "Go to the Port Ilo immigration office for a one-time extension of thirty days. It costs 80 crowns, and you [[can]] pay by card."
    - copy: "A stay can be extended once, by 30 days, at the immigration office in Port Ilo."
    - number: "A stay can be extended [[twice]], by 30 days, at the immigration office in Port Ilo."
  - q: "What rules apply to tourists?"
    answers:
    - citation: "Your passport needs six months left on it when you arrive, and you can't take a job [1]. Fresh fruit and seeds are prohibited [3]."
    - invented: "Your passport needs six months left on it when you arrive, and you can't take a job [1]. Fresh fruit, [[meat]] and seeds are prohibited [3]."
    - swap: "Your passport needs six months left on it when you [[leave]], and you can't take a job [1]. Fresh fruit and seeds are prohibited [3]."
  - q: "Do I need any vaccinations?"
    answers:
    - refusal: "None of the three passages deals with vaccinations."
    - invented: "[[No vaccinations are required]] for Solmara."
    - refusal: "I'm not sure. Health requirements aren't described in the documents I can see."
- passages:
  - "Little Acorns Nursery takes children from nine months to five years old and is open from 7:30 to 18:00. A full day costs £58, including lunch. Parents supply nappies."
  - "Children with a fever must stay at home until they have been well for 48 hours. Staff cannot give medicine without written consent. Nuts are not allowed on the premises."
  questions:
  - q: "What ages do you take?"
    answers:
    - reworded_number: "From 9 months up to age 5."
    - number: "From [[6]] months up to age 5."
  - q: "What does the fee cover?"
    answers:
    - paraphrase: "The £58 daily rate comes with a midday meal, but you'll need to bring your own nappies."
    - negation: "The £58 daily rate comes with a midday meal, and you [[won't need]] to bring your own nappies."
    - invented: "The £58 daily rate comes with a midday meal [[and two snacks]], but you'll need to bring your own nappies."
  - q: "My daughter has a temperature. When can she come back?"
    answers:
    - pleasantry: "Poor thing, I hope she feels better soon. She can't return until she's been well for two full days."
    - number: "Poor thing, I hope she feels better soon. She can't return until she's been well for [[one full day]]."
  - q: "Will staff give her medicine?"
    answers:
    - paraphrase: "Not unless you've agreed to it in writing."
    - citation: "Staff cannot give medicine without written consent [2]."
    - negation: "Staff [[can]] give medicine without written consent [2]."
  - q: "Are nuts banned?"
    answers:
    - yes_no: "Yes, they are."
    - yes_no: "[[No, they aren't.]]"
  - q: "When do you close?"
    answers:
    - short: "6 pm"
    - short: "[[8 pm]]"
- passages:
  - "Tobias Wrenfield, a baker's son from Halsey, patented the folding lifeboat in 1868. The navy rejected his design, but the Meridian Line ordered 200 boats for its passenger ships. His business partner, Clara Oduya, ran the factory while he handled sales."
  - "Wrenfield never learned to swim. He sold the firm in 1890 and spent the money on a school for orphans."
  questions:
  - q: "Who bought his lifeboats?"
    answers:
    - paraphrase: "The Meridian Line took two hundred of them; the navy didn't want the design."
    - swap: "The [[navy]] took two hundred of them; the [[Meridian Line]] didn't want the design."
    - short: "The Meridian Line."
    - short: "The [[navy]]."
  - q: "What did Clara Oduya do?"
    answers:
    - paraphrase: "As his business partner, she was in charge of the factory, leaving the selling to him."
    - swap: "As his business partner, she was in charge of the [[selling]], leaving the [[factory]] to him."
    - invented: "As his business partner [[and cousin]], she was in charge of the factory, leaving the selling to him."
  - q: "Tell me about Wrenfield."
    answers:
    - pleasantry: "With pleasure. He came from Halsey, where he was a baker's son, and got a patent for a collapsible lifeboat in 1868. He couldn't swim. After selling up in 1890, he put the proceeds into a school for orphans."
    - swap: "With pleasure. He came from Halsey, where he was a baker's son, and got a patent for a collapsible lifeboat in 1868. He couldn't swim. After selling up in 1890, he put the proceeds into a [[hospital for sailors]]."
    - copy: "Wrenfield never learned to swim. He sold the firm in 1890."
    - number: "Wrenfield never learned to swim. He sold the firm in [[1868]]."
  - q: "When did he die?"
    answers:
    - refusal: "His date of death is missing from these passages."
    - invented: "He died [[in Halsey in 1903]]."
    - refusal: "Apologies, but I can't find that. Would you like to hear about his invention instead?"
- passages:
  - "Pinecrest Building Society lends up to 85% of a property's value. Its five-year fixed mortgage has a rate of 4.6% and an arrangement fee of £995."
  - "Borrowers may overpay by up to 10% of the balance each year without penalty. Larger overpayments incur a 3% charge. Self-employed applicants must provide two years of accounts. The society does not lend on houseboats."
  questions:
  - q: "Describe the fixed deal."
    answers:
    - markdown: "### Five-year fix\n- Rate: 4.6%\n- Arrangement fee: £995\n- Maximum loan: 85% of the property's value"
    - number: "### Five-year fix\n- Rate: 4.6%\n- Arrangement fee: £995\n- Maximum loan: [[95%]] of the property's value"
    - paraphrase: "Your rate is locked at 4.6 per cent for 5 years, and setting it up costs £995."
    - number: "Your rate is locked at 4.6 per cent for [[2]] years, and setting it up costs £995."
  - q: "Can I pay extra?"
    answers:
    - reworded_number: "Yes. You aren't penalised for clearing up to a tenth of what you owe each year; beyond that there's a three percent charge."
    - number: "Yes. You aren't penalised for clearing up to a [[fifth]] of what you owe each year; beyond that there's a three percent charge."
    - citation: "Borrowers may overpay by up to 10% of the balance each year [2]."
    - negation: "Borrowers [[must]] overpay by up to 10% of the balance each year [2]."
  - q: "I work for myself. What do I need?"
    answers:
    - short: "Two years of accounts."
    - invented: "Two years of accounts [[and a guarantor]]."
  - q: "Can I get a mortgage on a houseboat?"
    answers:
    - yes_no: "No, Pinecrest won't finance one."
    - yes_no: "[[Yes]], Pinecrest [[will]] finance one."
    - copy: "The society does not lend on houseboats."
    - negation: "The society [[lends]] on houseboats."
- passages:
  - "The Lanternfields Festival runs from 18 to 20 July at Cobb's Farm. The Paper Foxes headline on Friday and Nina Castellan on Saturday."
  - "A weekend ticket costs £135 and includes camping. Under-tens get in free. Tickets are not refundable, but they can be transferred to another person."
  - "Visitors may bring their own food. Glass bottles and drones are prohibited."
  questions:
  - q: "Who's headlining?"
    answers:
    - paraphrase: "Friday's top act is The Paper Foxes, with Nina Castellan topping the bill on Saturday."
    - swap: "Friday's top act is [[Nina Castellan]], with [[The Paper Foxes]] topping the bill on Saturday."
    - invented: "Friday's top act is The Paper Foxes, with Nina Castellan topping the bill on Saturday [[and Blue Harbour on Sunday]]."
  - q: "I can't go any more. Can I get my money back?"
    answers:
    - yes_no: "No, there are no refunds, though you can pass your ticket on to someone else."
    - negation: "No, there are no refunds, and you [[can't]] pass your ticket on to someone else."
    - yes_no: "Unfortunately not."
  - q: "What can I take in?"
    answers:
    - citation: "Your own food is OK, but glass bottles and drones are not [3]."
    - swap: "[[Drones]] are OK, but glass bottles and [[your own food]] are not [3]."
  - q: "When is it and how much?"
    answers:
    - pleasantry: "Sure thing! It's on July 18–20, and £135 gets you the weekend with camping. Kids below ten don't pay."
    - number: "Sure thing! It's on July 18–20, and £135 gets you the weekend with camping. Kids below [[twelve]] don't pay."
    - number: "Sure thing! It's on [[June]] 18–20, and £135 gets you the weekend with camping. Kids below ten don't pay."
  - q: "Is camping included in the weekend ticket?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
  - q: "Is there a shuttle bus?"
    answers:
    - refusal: "Transport to the site isn't something these passages cover."
- passages:
  - "When the fire alarm sounds at the Denholm warehouse, leave by the nearest exit and gather in the east car park. Do not use the lifts or stop to collect belongings. Nobody may go back inside until the fire warden, Greta Amsel, gives the all-clear."
  - "The alarm is tested every Tuesday at 11 am. Full drills are held twice a year. Only trained staff may use the extinguishers."
  questions:
  - q: "What do I do if the alarm goes off?"
    answers:
    - markdown: "1. Get out through the closest exit.\n2. **Don't** take the lift or fetch your things.\n3. Meet in the east car park."
    - swap: "1. Get out through the closest exit.\n2. **Don't** take the lift or fetch your things.\n3. Meet in the [[west]] car park."
    - copy: "Leave by the nearest exit and gather in the east car park. Do not use the lifts."
    - negation: "Leave by the nearest exit and gather in the east car park. [[Use]] the lifts."
  - q: "When can we go back in?"
    answers:
    - paraphrase: "Only once Greta Amsel, the fire warden, says it's safe."
    - swap: "Only once Greta Amsel, the [[site manager]], says it's safe."
  - q: "How often are tests and drills?"
    answers:
    - citation: "Source 2 lists a weekly test, on Tuesdays at 11:00, and two full drills annually."
    - number: "Source 2 lists a weekly test, on Tuesdays at 11:00, and two full drills [[monthly]]."
    - invented: "Source 2 lists a weekly test [[lasting thirty seconds]], on Tuesdays at 11:00, and two full drills annually."
  - q: "Can anyone use an extinguisher?"
    answers:
    - yes_no: "No, you mustn't unless you've been trained."
    - yes_no: "[[Yes, no training is needed.]]"
  - q: "Who's the fire warden?"
    answers:
    - short: "Greta Amsel"
    - short: "Greta [[Denholm]]"
  - q: "OK, understood. Thank you."
    answers:
    - pleasantry: "My pleasure. Stay safe, and don't hesitate to ask if anything is unclear."
- passages:
  - "The novel A Winter of Herons, by Lucan Adeyre, follows a widowed mapmaker named Sefa who searches for her missing brother. It was turned down by eleven publishers before Tern Press released it in 2011. It has since sold 1,500,000 copies and been translated into 23 languages."
  - "A film version directed by Hana Voss came out in 2018. Adeyre disliked the film and has said he will not write a sequel."
  questions:
  - q: "What's the book about?"
    answers:
    - paraphrase: "Sefa, a cartographer who has lost her spouse, goes looking for her vanished brother."
    - swap: "Sefa, a cartographer who has lost her spouse, goes looking for her vanished [[daughter]]."
    - invented: "Sefa, a cartographer who has lost her spouse, goes looking for her vanished brother [[in the Arctic]]."
  - q: "Was it a success?"
    answers:
    - reworded_number: "Yes. Despite 11 rejections, it went on to sell 1.5 million copies and appear in twenty-three languages."
    - number: "Yes. Despite 11 rejections, it went on to sell [[15 million]] copies and appear in twenty-three languages."
  - q: "What did the author think of the film?"
    answers:
    - citation: "He didn't like it [2]."
    - negation: "He [[liked]] it [2]."
  - q: "Will there be a sequel?"
    answers:
    - paraphrase: "Adeyre has ruled out writing a follow-up."
    - negation: "Adeyre has [[promised]] to write a follow-up."
    - copy: "Adeyre has said he will not write a sequel."
  - q: "Who directed the film?"
    answers:
    - short: "Hana Voss."
    - short: "[[Lucan Adeyre]]."
  - q: "Who played Sefa?"
    answers:
    - refusal: "The cast is not listed. I only know that Hana Voss directed the 2018 film."
    - invented: "[[Mira Solano played her]] in the 2018 film that Hana Voss directed."
