# Model-written and model-labelled, apart from the training files. Nothing is chosen on it.
- passages:
  - "Travelling with a vehicle: Check-in for cars closes 45 minutes before departure, and for foot passengers 20 minutes before. Passengers may not stay on the car deck during the crossing. The crossing from Port Ardle to Skerra takes 2 hours 30 minutes."
  - "Pets travel free on all Norvane Ferries routes. Dogs must be kept on a lead and are allowed in the aft lounge and on the outer decks only."
  questions:
  - q: "how early do i need to be there if im bringing the car"
    answers:
    - paraphrase: "If you're driving, make sure you've checked in at least 45 minutes before the ferry leaves."
    - swap: "Check-in closes [[20 minutes]] before departure for cars and [[45 minutes]] before for foot passengers."
  - q: "How long is the trip to Skerra?"
    answers:
    - reworded_number: "It's two and a half hours from Port Ardle."
    - number: "The sailing from Port Ardle to Skerra takes [[3 hours 30 minutes]]."
  - q: "Can I just sleep in my car on the way over?"
    answers:
    - yes_no: "No, passengers aren't allowed to remain on the car deck while the ferry is crossing."
    - yes_no: "[[Yes, that's fine.]]"
  - q: "What are the rules for dogs?"
    answers:
    - pleasantry: "Thanks for getting in touch! Your dog travels free, but needs to stay on a lead and can only go in the aft lounge or on the outer decks. Have a lovely trip!"
    - negation: "Dogs travel free and [[don't need to be kept on a lead]]. They can go in the aft lounge and on the outer decks."
    - invented: "There's no charge for pets, and dogs must be on a lead. [[Heated kennels can be reserved at the purser's desk.]]"
  - q: "Is there wifi on board?"
    answers:
    - refusal: "I couldn't find anything about onboard Wi-Fi in the information I have."

- passages:
  - '{"order_id": "BW-408817", "status": "partially_shipped", "placed_on": "2025-02-11", "items": [{"name": "Linen duvet cover", "color": "sage", "qty": 1, "unit_price": 129.00, "shipped": true}, {"name": "Wool throw", "color": "charcoal", "qty": 2, "unit_price": 54.00, "shipped": false}], "total": 237.00, "currency": "USD", "carrier": "Parcelon", "signature_required": false, "estimated_delivery": "2025-02-18"}'
  questions:
  - q: "Where's my order?"
    answers:
    - paraphrase: "Part of your order is on its way. The duvet cover has shipped with Parcelon, while the two wool throws haven't gone out yet."
    - negation: "Your order is partially shipped. The linen duvet cover [[has not shipped]]."
    - invented: "The duvet cover has shipped, but the wool throws haven't yet. [[We've added a $15 credit to your account to make up for the wait.]]"
  - q: "When should it get here?"
    answers:
    - reworded_number: "The estimated delivery date is February 18, 2025."
    - number: "Order BW-408817 is estimated to arrive on [[February 26]], 2025."
  - q: "do I have to sign for it"
    answers:
    - yes_no: "No, a signature isn't required."
    - yes_no: "[[Yes, someone will need to sign for the package.]]"
  - q: "Remind me which colors I picked?"
    answers:
    - paraphrase: "You went with sage for the duvet cover and charcoal for the throws."
    - swap: "You chose the duvet cover in [[charcoal]] and the wool throws in [[sage]]."
  - q: "What was the total?"
    answers:
    - short: "$237.00"

- passages:
  - "4.2 Parental leave. Employees with at least six months of service are eligible for paid parental leave. Primary caregivers receive 18 weeks at full pay and secondary caregivers receive 6 weeks at full pay."
  - "Leave may be split into two blocks but must be used within 12 months of the birth or adoption. Vacation days continue to accrue during parental leave. Contractors are not eligible."
  - "Submit your request in PeopleNest at least 30 days before the planned start date."
  questions:
  - q: "How much parental leave do we get?"
    answers:
    - citation: "Primary caregivers get 18 weeks and secondary caregivers get 6 weeks, both fully paid [1]. The leave has to be taken within 12 months of the birth or adoption [2]."
    - swap: "[[Secondary]] caregivers get 18 weeks at full pay, and [[primary]] caregivers get 6 weeks."
    - invented: "Primary caregivers receive 18 weeks of fully paid leave, and secondary caregivers receive 6. [[The company also reimburses the first three months of daycare.]]"
  - q: "Do I have to take it all at once?"
    answers:
    - paraphrase: "You can divide it into two separate periods, as long as you use it within 12 months of your child's birth or adoption."
  - q: "What happens to my PTO while I'm out?"
    answers:
    - copy: "Vacation days continue to accrue during parental leave."
    - negation: "Vacation days [[do not accrue]] while you're on parental leave."
  - q: "I'm a contractor, do I qualify?"
    answers:
    - yes_no: "No."
    - yes_no: "[[Yes, contractors qualify]] for paid parental leave."
  - q: "How do I apply?"
    answers:
    - paraphrase: "Put the request in through PeopleNest, no later than 30 days before you want your leave to begin."
    - number: "File your request in PeopleNest at least [[10 days]] before your leave is due to start."

- passages:
  - "Descaling your Orvetta Duo. The orange light flashes when descaling is due, which is after every 200 brews. Mix 100 ml of descaler with 900 ml of water and pour it into the tank. Hold the Steam button for five seconds to start the cycle, which takes about 25 minutes. Do not use vinegar, as it damages the seals."
  - "Cleaning. The drip tray is dishwasher safe. The portafilter and water tank must be washed by hand."
  questions:
  - q: "orange light is blinking, what does it mean"
    answers:
    - paraphrase: "That's the machine telling you it's time to descale. It comes on after every 200 brews."
    - number: "The flashing orange light means descaling is due. This happens after every [[500]] brews."
  - q: "How do I descale it?"
    answers:
    - paraphrase: "Fill the tank with a mix of 100 ml descaler and 900 ml water, then press and hold Steam for five seconds. Allow roughly 25 minutes for the cycle to finish."
    - swap: "Mix 100 ml of [[water]] with 900 ml of [[descaler]] and pour it into the tank. Then hold the Steam button for five seconds."
    - invented: "Pour 100 ml of descaler and 900 ml of water into the tank and hold Steam for five seconds. The cycle takes about 25 minutes. [[The machine plays a chime and sends an alert to your phone when it's done.]]"
  - q: "Can I use white vinegar instead?"
    answers:
    - yes_no: "No, vinegar will damage the seals."
    - yes_no: "[[Yes, vinegar works just as well.]]"
  - q: "Which parts can go in the dishwasher?"
    answers:
    - short: "The drip tray."
    - negation: "The drip tray [[isn't dishwasher safe]]. The portafilter and water tank have to be washed by hand."
  - q: "How long is the warranty?"
    answers:
    - refusal: "The manual sections I have cover descaling and cleaning, and they don't say how long the warranty lasts."

- passages:
  - "From: Ingrid Vasko\nTo: Events team\nSubject: Partner summit - venue change\n\nHi all,\n\nThe Alder Room flooded over the weekend, so the summit is moving to the Corn Exchange. The date stays the same, 14 October, but doors now open at 9:30 am. Tobias will call the caterer and Meena will reprint the badges. The new venue has no parking, so please tell guests to come by tram. We have 140 confirmed attendees so far.\n\nThanks,\nIngrid"
  questions:
  - q: "Summarize this email"
    answers:
    - paraphrase: "Ingrid says flooding in the Alder Room has forced the partner summit to relocate to the Corn Exchange. It's still on 14 October, with doors opening at 9:30 am. Guests should be told to take the tram, since there's nowhere to park at the venue."
    - invented: "The summit is moving to the Corn Exchange because the Alder Room flooded. It remains on 14 October. [[The original venue has agreed to refund the deposit in full.]]"
    - negation: "The summit [[is not moving]] to the Corn Exchange. It takes place on 14 October, and doors open at 9:30 am."
  - q: "Who's doing what?"
    answers:
    - paraphrase: "Tobias is phoning the caterer, and Meena is taking care of getting the badges reprinted."
    - swap: "[[Meena]] will call the caterer, and [[Tobias]] will reprint the badges."
  - q: "What time do doors open?"
    answers:
    - reworded_number: "Doors open at half past nine in the morning."
    - number: "Doors now open at [[8:30 am]]."
  - q: "Has the date changed?"
    answers:
    - yes_no: "[[Yes, it has been rescheduled.]]"
  - q: "How many people are coming?"
    answers:
    - short: "140 confirmed so far"
  - q: "Who is the keynote speaker?"
    answers:
    - refusal: "Ingrid's email doesn't mention a keynote speaker, so I can't tell you."

- passages:
  - "Rate limits. The Quillstream API allows 60 requests per minute on the Starter plan and 600 requests per minute on the Scale plan. Requests over the limit receive HTTP 429 with a Retry-After header."
  - "Authentication. Pass your key in the X-Quill-Key header. Keys in the query string are not accepted. After you rotate a key, the old one keeps working for 24 hours."
  - "Webhooks. Failed deliveries are retried up to 8 times with exponential backoff. Webhook deliveries do not count toward your rate limit."
  questions:
  - q: "what are the rate limits"
    answers:
    - citation: "Starter allows 60 requests per minute and Scale allows 600 [1]. Webhook deliveries aren't counted against that limit [3]."
    - swap: "You get 600 requests per minute on [[Starter]] and 60 per minute on [[Scale]]."
    - negation: "The limit is 60 requests per minute on Starter and 600 on Scale. Webhook deliveries [[count toward]] that limit."
  - q: "Why am I getting 429s?"
    answers:
    - paraphrase: "A 429 means you've gone past your plan's per-minute request limit. The response includes a `Retry-After` header."
    - invented: "You're exceeding your plan's rate limit. [[After three violations in an hour, your key is automatically suspended.]]"
  - q: "Can I send the key as ?api_key= in the URL?"
    answers:
    - yes_no: "No. Query-string keys aren't accepted, so send it in the `X-Quill-Key` header."
    - yes_no: "[[Yes, the query string works too.]]"
  - q: "If I rotate my key how long does the old one last?"
    answers:
    - reworded_number: "The old key stays valid for one day after you rotate it."
  - q: "What happens if my webhook endpoint is down?"
    answers:
    - copy: "Failed deliveries are retried up to 8 times with exponential backoff."
    - number: "Quillstream retries failed deliveries up to [[20]] times, using exponential backoff."

- passages:
  - "After your tooth extraction: Bite on the gauze for 30 minutes. Do not rinse, spit or use a straw for the first 24 hours, because this can dislodge the blood clot. Use a cold pack on the first day and a warm compress from the third day. Stick to soft foods such as yogurt and scrambled eggs for three days."
  - "Some swelling is normal and usually peaks on the second day. Your stitches dissolve on their own and do not need to be removed. Call Fennimore Dental if you develop a fever or if bleeding lasts longer than four hours."
  questions:
  - q: "How long do I keep the gauze in?"
    answers:
    - reworded_number: "Keep biting on it for half an hour."
    - number: "You should bite on the gauze for [[90 minutes]]."
  - q: "just got home from the extraction, can I drink a smoothie with a straw?"
    answers:
    - paraphrase: "Skip the straw for the first 24 hours, since using one could knock the blood clot loose."
    - yes_no: "[[Yes, using a straw right away is fine.]]"
  - q: "My cheek is swollen. What should I do?"
    answers:
    - pleasantry: "Sorry to hear you're uncomfortable. Some swelling is normal, and it's usually at its worst on day two. Use a cold pack on the first day and a warm compress from day three. Feel better soon!"
    - swap: "Use a [[warm compress]] on the first day, then a [[cold pack]] from the third day."
    - invented: "Some swelling is normal and tends to peak on the second day. [[Take the antibiotics we prescribed twice daily to bring it down.]]"
  - q: "What about the stitches?"
    answers:
    - paraphrase: "They'll dissolve by themselves, so there's no need to have them taken out."
    - negation: "Your stitches [[won't dissolve]] on their own."
  - q: "When should I call the office?"
    answers:
    - copy: "Call Fennimore Dental if you develop a fever or if bleeding lasts longer than four hours."

- passages:
  - '{"listing_id": "R-2291", "address": "18 Tamsin Court, Unit 3B", "bedrooms": 2, "bathrooms": 1, "area_sqft": 860, "monthly_rent_usd": 1850, "security_deposit_usd": 1200, "available_from": "2025-08-01", "lease_months": 12, "pets": {"cats_allowed": true, "dogs_allowed": false}, "utilities_included": ["water", "trash"], "tenant_pays": ["electricity", "internet"], "furnished": false, "laundry": "in unit"}'
  questions:
  - q: "Tell me about the Tamsin Court apartment"
    answers:
    - paraphrase: "It's an unfurnished two-bedroom, one-bath unit of 860 square feet with its own laundry. Rent is $1,850 a month."
    - number: "Unit 3B has 2 bedrooms and 1 bathroom across 860 square feet, and rents for [[$1,580]] per month."
    - invented: "This is a 2-bedroom, 1-bathroom apartment with in-unit laundry. [[Residents also have access to a rooftop pool and gym.]]"
  - q: "Which utilities are included?"
    answers:
    - paraphrase: "Water and trash are covered. You'd be paying for electricity and internet yourself."
    - swap: "[[Electricity and internet]] are included, and you pay for [[water and trash]]."
  - q: "Can I bring my dog?"
    answers:
    - yes_no: "[[Yes]]"
  - q: "What's the pet policy?"
    answers:
    - pleasantry: "Hi, thanks for your interest! Cats are welcome in this unit, but dogs aren't allowed. Let me know if you have other questions."
    - negation: "Cats [[are not allowed]] in this apartment."
  - q: "When could I move in and how long is the lease?"
    answers:
    - reworded_number: "It's available from August 1, 2025, on a one-year lease."
  - q: "What credit score do I need?"
    answers:
    - refusal: "The listing doesn't give a credit score requirement, so I'm unable to answer that."

- passages:
  - "Halvern Tools reported third-quarter revenue of $84.0 million, up 12% from a year earlier. Sales in Europe grew 19%, while sales in North America grew 7%. Gross margin fell to 38% from 41% because of higher steel prices."
  - "The board did not declare a dividend for the quarter. Chief financial officer Renata Oduya said the company still expects its new plant in Brennick to open in March. Full-year guidance was left unchanged."
  questions:
  - q: "How did Halvern do in Q3?"
    answers:
    - citation: "Revenue rose 12% year over year to $84.0 million, though gross margin slipped to 38% [1]. The company kept its full-year guidance as it was [2]."
    - number: "Third-quarter revenue came in at [[$94.0 million]], a 12% increase on the prior year."
    - invented: "Revenue grew 12% to $84.0 million, and gross margin fell to 38%. [[Shares jumped in after-hours trading following the report.]]"
  - q: "Which region grew faster?"
    answers:
    - short: "Europe, at 19%."
    - swap: "[[North America]] led with 19% growth, compared with 7% in [[Europe]]."
  - q: "Why did margins drop?"
    answers:
    - paraphrase: "More expensive steel was the cause, pulling gross margin down from 41% to 38%."
  - q: "Did they raise guidance?"
    answers:
    - yes_no: "No, the full-year outlook stayed the same."
    - yes_no: "[[Yes, they raised their full-year guidance.]]"
  - q: "Any news on the dividend or the new plant?"
    answers:
    - paraphrase: "No dividend was declared this quarter. According to CFO Renata Oduya, the Brennick plant is still expected to open in March."
    - negation: "The board [[declared a dividend]] for the quarter, and the Brennick plant is still expected to open in March."

- passages:
  - "Household collections in Wexcombe: Recycling (blue bin) is collected on Tuesdays and general waste (black bin) on Fridays. Bins must be at the kerb by 6:30 am."
  - "The blue bin takes paper, cardboard, cans and plastic bottles. Glass is not accepted in the blue bin and should be taken to a bottle bank."
  - "Bulky item collection costs £28 for up to three items and must be booked online. We do not collect car tyres."
  - "Report a missed collection within 48 hours and we will return within two working days."
  questions:
  - q: "which day is bin day"
    answers:
    - paraphrase: "Your blue recycling bin is emptied on Tuesdays and your black general waste bin on Fridays. Have them out at the kerb by 6:30 am."
    - swap: "Recycling goes on [[Fridays]] and general waste on [[Tuesdays]]."
  - q: "Can wine bottles and glass jars go in the blue bin?"
    answers:
    - citation: "Glass can't go in the blue bin, so please take it to a bottle bank instead [2]."
    - yes_no: "[[Yes, glass can go in the blue bin.]]"
  - q: "How do I get rid of an old sofa?"
    answers:
    - pleasantry: "Good morning! You can book a bulky item collection online, which costs £28 for up to three items. Hope that helps."
    - number: "Book a bulky item collection online. It's [[£45]] for up to three items."
    - invented: "You can book a bulky collection online for £28, covering up to three items. [[The fee is waived for residents who receive housing benefit.]]"
  - q: "What can I put in recycling?"
    answers:
    - copy: "The blue bin takes paper, cardboard, cans and plastic bottles."
    - negation: "The blue bin takes paper, cans and plastic bottles, but [[it doesn't take cardboard]]."
  - q: "You missed my bin!"
    answers:
    - reworded_number: "Report it within two days and we'll come back within 2 working days."

- passages:
  - "Customer: My internet has been dropping every evening since Monday.\nAgent (Kofi): I've run a line test, and the fault is in the street cabinet, not in your router.\nCustomer: Do I need to be home for the repair?\nAgent (Kofi): No, you don't. An engineer is booked for Thursday between 1 pm and 5 pm, and there is no charge for the visit.\nCustomer: I'd like something off my bill.\nAgent (Kofi): I've applied a £12 credit, which will show on your next bill. Your case number is 77315."
  questions:
  - q: "Write a short wrap-up note for this chat."
    answers:
    - paraphrase: "The customer reported nightly internet dropouts starting Monday. Kofi traced the problem to the street cabinet and confirmed a free engineer visit for Thursday afternoon. A £12 credit will appear on the next bill."
    - invented: "The customer's internet has been dropping in the evenings, and an engineer is booked for Thursday. [[Kofi also arranged to send a mobile hotspot to use in the meantime.]]"
    - negation: "The customer reported evening dropouts since Monday. An engineer is booked for Thursday. Kofi [[did not apply]] a credit to the bill."
  - q: "What's causing the problem?"
    answers:
    - paraphrase: "Kofi's line test showed that the street cabinet is at fault rather than the router."
    - swap: "The line test showed the fault is in the [[router]], not the [[street cabinet]]."
  - q: "When is the engineer coming?"
    answers:
    - short: "Thursday, 1-5 pm"
    - number: "The engineer is due on Thursday between [[8 am and 11 am]]."
  - q: "Does the customer need to be in?"
    answers:
    - yes_no: "No, they don't have to be home for the repair."
    - yes_no: "[[Yes, they must be at home for the repair.]]"
  - q: "What router model do they have?"
    answers:
    - refusal: "The router model doesn't come up in this conversation."

- passages:
  - "Section 7 - Baggage. Under the Wayfarer Plus policy we pay up to €2,000 for lost or stolen baggage, with a limit of €400 for any single item. An excess of €75 applies to each claim. Items left unattended in a public place are not covered."
  - "Theft must be reported to the local police within 24 hours, and a written police report is required. Claims must be submitted within 28 days of your return home."
  questions:
  - q: "How much am I covered for if my suitcase is stolen?"
    answers:
    - paraphrase: "You can claim as much as €2,000 in total, though no one item is covered for more than €400. Each claim carries a €75 excess."
    - swap: "Stolen baggage is covered up to [[€400]] in total, with a single-item limit of [[€2,000]]."
    - invented: "The policy pays up to €2,000, with a cap of €400 per item. [[Approved claims are paid into your bank account within five working days.]]"
  - q: "Is my bag covered if I left it unattended on a public beach?"
    answers:
    - copy: "Items left unattended in a public place are not covered."
    - yes_no: "[[Yes, it's covered]], subject to the €75 excess."
  - q: "What do I need to do after a theft?"
    answers:
    - citation: "Tell the local police within 24 hours and get a written report from them [2]. Then submit your claim within 28 days of getting home [2]."
    - negation: "Report the theft to local police within 24 hours. A written police report [[is not required]]."
  - q: "What's the deadline to claim?"
    answers:
    - reworded_number: "You have four weeks from the day you return home."
    - number: "Claims need to be submitted within [[60 days]] of your return home."
  - q: "Is there an excess on baggage claims?"
    answers:
    - yes_no: "Yes, €75 per claim."

- passages:
  - "BIO 214 Field Ecology, Fall term. Lectures are given by Dr. Amara Lindqvist, and labs are run by teaching assistant Joel Pereira. The final exam is worth 40% of the grade, lab reports 35% and the field notebook 25%."
  - "Late lab reports lose 5% per day and are not accepted after one week. The lowest lab report score is dropped. The weekend field trip to Marrow Creek on October 4 is mandatory. No textbook is required; all readings are posted on the course site."
  questions:
  - q: "how is the grade calculated"
    answers:
    - paraphrase: "Your grade has three parts: 40% comes from the final, 35% from lab reports and 25% from your field notebook."
    - number: "The final exam counts for [[50%]], lab reports for 35% and the field notebook for 25%."
  - q: "Who teaches this class?"
    answers:
    - paraphrase: "Dr. Amara Lindqvist does the lecturing, and the TA, Joel Pereira, leads the labs."
    - swap: "[[Joel Pereira]] gives the lectures and [[Dr. Amara Lindqvist]] runs the labs."
  - q: "What if I hand in a lab late?"
    answers:
    - reworded_number: "You lose five percent for each day it's late, and after seven days it won't be accepted."
    - invented: "Late reports lose 5% a day and aren't accepted after a week. [[Every student gets two free extension tokens per term.]]"
  - q: "Is the field trip optional?"
    answers:
    - yes_no: "[[Yes, it's optional.]] The trip to Marrow Creek is on October 4."
  - q: "What book do I need to buy?"
    answers:
    - pleasantry: "Good question! You don't need a textbook, because all the readings are on the course site. Good luck this term!"
    - negation: "A textbook [[is required]] for this course."
  - q: "When are office hours?"
    answers:
    - refusal: "I don't see office hours listed in the syllabus excerpt. Sorry about that."

- passages:
  - '{"booking_ref": "K7TQ2M", "passenger": "Lucia Ferrante", "flight": "Aerolune 482", "from": "Lisbon", "to": "Copenhagen", "date": "2025-06-09", "boarding_time": "13:35", "departure_time": "14:15", "gate": "B12", "seat": "21A", "seat_type": "window", "checked_bags_included": 1, "checked_bag_max_kg": 23, "meal_included": false, "refundable": false, "checked_in": true}'
  questions:
  - q: "What are my flight details?"
    answers:
    - paraphrase: "You're on Aerolune 482 from Lisbon to Copenhagen on 9 June 2025, leaving at 14:15 from gate B12."
    - swap: "Aerolune 482 flies from [[Copenhagen]] to [[Lisbon]] on 9 June 2025, departing at 14:15."
    - invented: "Your flight to Copenhagen leaves at 14:15 from gate B12. [[Your ticket also gets you into the departure lounge and the fast-track security lane.]]"
  - q: "When does boarding start?"
    answers:
    - reworded_number: "Boarding is at 1:35 pm."
  - q: "What's my baggage allowance?"
    answers:
    - pleasantry: "Hello Lucia! Your booking includes one checked bag of up to 23 kg. Enjoy your flight."
    - number: "You have one checked bag included, weighing up to [[32 kg]]."
  - q: "Is this ticket refundable?"
    answers:
    - yes_no: "No, it's a non-refundable ticket."
    - yes_no: "[[Yes, your ticket is refundable.]]"
  - q: "Where am I sitting?"
    answers:
    - short: "21A, by the window."
    - negation: "You're in 21A, which [[is not a window seat]]."

- passages:
  - "The Dunmarrow lighthouse was completed in 1871, three years after the wreck of the steamer Calliope. It was designed by Edwin Thrale and paid for by the shipowner Margaret Coyle. The granite tower stands 34 metres tall."
  - "The light was automated in 1987, when the last keeper left the island. It is still in operation. The keeper's cottage became a museum in 2002, but the tower itself is not open to visitors."
  questions:
  - q: "Who was behind the building of the lighthouse?"
    answers:
    - paraphrase: "Edwin Thrale came up with the design, and the money came from Margaret Coyle, a shipowner."
    - swap: "It was designed by [[Margaret Coyle]] and funded by [[Edwin Thrale]]."
  - q: "Give me a quick history."
    answers:
    - citation: "The lighthouse was finished in 1871, three years after the Calliope was wrecked [1]. It was automated in 1987, and the keeper's cottage was turned into a museum in 2002 [2]."
    - number: "The lighthouse was completed in 1871 and automated in [[1957]]. The keeper's cottage has been a museum since 2002."
    - invented: "Completed in 1871, the granite tower was automated in 1987. [[During the Second World War it served as a naval lookout post.]]"
  - q: "Can visitors go up the tower?"
    answers:
    - paraphrase: "The tower is closed to the public, although there is a museum in the keeper's cottage."
    - yes_no: "[[Yes, the tower is open to visitors.]]"
  - q: "What's the status of the light today?"
    answers:
    - paraphrase: "It's still working, and has run automatically since 1987."
    - negation: "The light was automated in 1987 and [[is no longer in operation]]."
  - q: "How tall is it?"
    answers:
    - copy: "The granite tower stands 34 metres tall."

- passages:
  - "KB-1142: Connecting to the company VPN. Install GateLatch from the Self Service portal; administrator rights are not needed. Staff should choose the Corp profile and vendors should choose the Partner profile. Sign in with your network password and approve the push notification on your phone."
  - "Sessions disconnect automatically after 10 hours. Five failed sign-in attempts lock your account for 15 minutes. The VPN cannot be used on personal devices."
  questions:
  - q: "how do i get on the vpn"
    answers:
    - paraphrase: "Grab GateLatch from the Self Service portal and pick the Corp profile if you're staff, or Partner if you're a vendor. Then log in with your network password and accept the prompt on your phone."
    - negation: "Install GateLatch from the Self Service portal. You [[need administrator rights]] to do this. Then sign in with your network password."
    - invented: "Install GateLatch from Self Service and sign in with your network password. [[If the connection fails, switch the protocol to TCP under Advanced Settings.]]"
  - q: "Which profile do I pick?"
    answers:
    - copy: "Staff should choose the Corp profile and vendors should choose the Partner profile."
    - swap: "Staff use the [[Partner]] profile, while vendors use [[Corp]]."
  - q: "I'm locked out, how long do I wait?"
    answers:
    - reworded_number: "The lock lasts a quarter of an hour and kicks in after 5 failed sign-ins."
    - number: "After five failed attempts, your account is locked for [[45 minutes]]."
  - q: "Can I use it on my own laptop?"
    answers:
    - pleasantry: "Hi there! Unfortunately the VPN can't be used on personal devices. Is there anything else I can help with?"
    - yes_no: "[[Yes, personal laptops are supported.]]"
  - q: "What's the helpdesk phone number?"
    answers:
    - refusal: "That number isn't in the article I found, so I can't provide it."

- passages:
  - "Nana Pruitt's lemon loaf (serves 8). Beat 175 g of butter with 150 g of sugar, add three eggs, then fold in 200 g of self-raising flour. The lemon zest goes into the batter and the juice goes into the glaze. Bake at 180°C for 45 minutes, and do not open the oven during the first half hour. Pour the glaze over while the loaf is still warm. It keeps for four days in an airtight tin and can be frozen unglazed."
  questions:
  - q: "Oven temp and time?"
    answers:
    - short: "180°C for 45 minutes"
    - number: "Bake the loaf at [[220°C]] for 45 minutes."
    - negation: "Give it 45 minutes at 180°C, and [[do open the oven]] during the first half hour."
  - q: "What do I do with the lemon?"
    answers:
    - paraphrase: "Mix the zest into the batter and save the juice for the glaze."
    - swap: "The [[juice]] goes in the batter and the [[zest]] goes in the glaze."
  - q: "Should I let it go completely cold before glazing?"
    answers:
    - yes_no: "No, glaze it while it's still warm."
    - yes_no: "[[Yes, wait until it's completely cold.]]"
  - q: "How do I store it?"
    answers:
    - paraphrase: "An airtight tin will keep it good for four days. You can also freeze it without the glaze."
    - invented: "It lasts four days in an airtight tin and can be frozen unglazed. [[Tuck a slice of apple into the tin to keep it moist.]]"
  - q: "Calories per slice?"
    answers:
    - refusal: "The recipe doesn't include nutritional information, so I don't know the calories per slice."

- passages:
  - "The Tarnwell Everyday account has no monthly fee. Withdrawals at Tarnwell ATMs are free, while other banks' ATMs cost $2.50 per withdrawal. The daily cash withdrawal limit is $800."
  - "Outgoing domestic wires cost $18 and outgoing international wires cost $40. Wires submitted after 4:00 p.m. are sent the next business day. A wire cannot be cancelled once it has been sent."
  - "If your card is lost, freeze it in the app under Cards > Security. Replacement cards are free and arrive in 5 to 7 business days."
  questions:
  - q: "How much does it cost to send a wire?"
    answers:
    - citation: "Sending a wire costs $18 domestically or $40 internationally [2]."
    - swap: "It's $18 for [[international]] wires and $40 for [[domestic]] ones."
  - q: "I lost my debit card"
    answers:
    - pleasantry: "Oh no, I'm sorry to hear that. You can freeze the card in the app under Cards > Security. A replacement is free and takes 5 to 7 business days to arrive. Thanks for banking with us."
    - invented: "Freeze your card in the app under Cards > Security. Replacements are free. [[You can also pick up a temporary card at any branch the same day.]]"
    - negation: "You can freeze it in the app under Cards > Security. Replacement cards [[aren't free]], and they arrive in 5 to 7 business days."
  - q: "How much cash can I take out?"
    answers:
    - paraphrase: "You can withdraw as much as $800 a day."
    - number: "Your daily cash withdrawal limit is [[$1,500]]."
  - q: "Can I cancel a wire that already went out?"
    answers:
    - copy: "A wire cannot be cancelled once it has been sent."
    - yes_no: "[[Yes, you can.]]"
  - q: "What are the ATM fees?"
    answers:
    - paraphrase: "You won't pay anything at Tarnwell's own machines. Using another bank's ATM costs $2.50 each time."

- passages:
  - "Weekly product sync, transcript excerpt.\nPriyanka: The Android build is ready, but iOS is still waiting on store review.\nDmitri: Then let's move the launch from May 6 to May 20.\nPriyanka: Agreed. I'll update the release notes.\nHollis: And I'll email the 250 beta testers today. Is dark mode going in?\nDmitri: No, dark mode won't be in this release. Offline sync is included, though.\nHollis: Fine by me. Pricing stays the same."
  questions:
  - q: "What was decided?"
    answers:
    - paraphrase: "The team pushed the launch back to May 20 because iOS hasn't cleared store review. The release will have offline sync but not dark mode, and pricing isn't changing."
    - number: "The team agreed to move the launch from May 6 to [[May 30]], as iOS is still waiting on review."
    - invented: "The launch is moving to May 20, and dark mode is out of this release. [[The team also agreed to hire a second QA engineer.]]"
  - q: "List the action items"
    answers:
    - paraphrase: "- Priyanka: update the release notes\n- Hollis: email the beta testers today"
    - swap: "- [[Hollis]]: update the release notes\n- [[Priyanka]]: email the beta testers today"
  - q: "How big is the delay?"
    answers:
    - reworded_number: "Two weeks, from the 6th of May to the 20th."
  - q: "Is the Android build ready?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No, the Android build isn't ready yet.]]"
  - q: "What's the status of offline sync?"
    answers:
    - paraphrase: "Dmitri confirmed that it's part of this release."
    - negation: "Dmitri said offline sync [[is not included]] in this release."

- passages:
  - "12. Termination. Either party may terminate this Agreement for convenience on ninety (90) days' written notice. Notice by email is not valid. Fees paid in advance are non-refundable."
  - "13. Intellectual Property. Brightmoor Ltd (the Client) owns all deliverables upon payment. Castellan Studio (the Supplier) retains ownership of its pre-existing tools."
  - "14. Liability and Subcontracting. The Supplier's total liability is capped at £250,000. The Supplier shall not subcontract the Services without the Client's prior written consent."
  questions:
  - q: "How can we get out of this contract?"
    answers:
    - citation: "Either side can end the agreement by giving 90 days' written notice, and email doesn't count as valid notice [1]."
    - number: "Either party can terminate for convenience with [[thirty (30)]] days' written notice."
    - negation: "You can terminate on 90 days' written notice. Fees paid in advance [[are refundable]]."
  - q: "Who owns the work?"
    answers:
    - paraphrase: "The deliverables belong to Brightmoor once they've been paid for. Castellan Studio keeps the tools it already had."
    - swap: "[[Castellan Studio]] owns all deliverables upon payment, while [[Brightmoor Ltd]] keeps its pre-existing tools."
  - q: "What's the liability cap?"
    answers:
    - reworded_number: "The Supplier's liability is limited to a quarter of a million pounds."
    - invented: "The Supplier's total liability is capped at £250,000. [[Any dispute over that amount must go to arbitration in Edinburgh.]]"
  - q: "Can the supplier subcontract without asking us?"
    answers:
    - copy: "The Supplier shall not subcontract the Services without the Client's prior written consent."
    - yes_no: "[[Yes, they are free to subcontract without consent.]]"
  - q: "Which country's law governs the agreement?"
    answers:
    - refusal: "The clauses provided don't state the governing law, so I can't determine that from them."

- passages:
  - '{"name": "Saffron & Slate", "cuisine": "Persian", "rating": 4.6, "review_count": 312, "hours": {"Monday": "closed", "Tuesday-Friday": "17:00-22:00", "Saturday-Sunday": "12:00-23:00"}, "takeout": true, "delivery": false, "outdoor_seating": true, "wheelchair_accessible": true, "popular_dishes": [{"name": "Lamb shank", "price_usd": 29}, {"name": "Eggplant stew", "price_usd": 19}]}'
  questions:
  - q: "What's Saffron & Slate like?"
    answers:
    - paraphrase: "It's a Persian restaurant rated 4.6 across 312 reviews. You can sit outside, and the place is accessible to wheelchair users."
    - negation: "Saffron & Slate serves Persian food and has a 4.6 rating. It [[doesn't have outdoor seating]]."
    - invented: "It's a Persian restaurant with a 4.6 rating and outdoor seating. [[There's live music every Friday night.]]"
  - q: "weekend hours?"
    answers:
    - reworded_number: "On Saturdays and Sundays they're open from noon until 11 pm."
    - number: "They're open from 12:00 to [[21:00]] on Saturday and Sunday."
  - q: "Do they deliver?"
    answers:
    - yes_no: "No, but they do offer takeout."
    - yes_no: "[[Yes, they offer delivery]] as well as takeout."
  - q: "What should I order?"
    answers:
    - pleasantry: "Happy to help! The popular dishes are the lamb shank at $29 and the eggplant stew at $19. Enjoy your meal!"
    - swap: "Popular picks are the lamb shank for [[$19]] and the eggplant stew for [[$29]]."
  - q: "Which day are they closed?"
    answers:
    - short: "Monday"

- passages:
  - "Forklift operation, Depot 4. Only employees holding a current operator card may drive a forklift, and cards must be renewed every three years. Inspect the brakes, horn and forks at the start of each shift. The speed limit is 8 km/h indoors and 15 km/h in the yard. Passengers are never permitted."
  - "If you find a defect, attach a red tag, remove the key and tell the shift supervisor. Operators must not attempt repairs themselves."
  questions:
  - q: "How fast can I drive the forklift?"
    answers:
    - copy: "The speed limit is 8 km/h indoors and 15 km/h in the yard."
    - swap: "You can go up to 15 km/h [[indoors]] and 8 km/h [[in the yard]]."
  - q: "The horn's not working, what do I do?"
    answers:
    - paraphrase: "Put a red tag on the forklift, take the key out and let your shift supervisor know. Don't try to fix it yourself."
    - negation: "Attach a red tag, remove the key and [[don't tell]] the shift supervisor."
    - invented: "Red-tag the forklift, remove the key and inform the shift supervisor. [[You'll also need to fill in form MH-7 at the gatehouse.]]"
  - q: "How often do I renew my operator card?"
    answers:
    - short: "Every 3 years."
    - number: "Operator cards have to be renewed every [[five]] years."
  - q: "Can a coworker ride along?"
    answers:
    - yes_no: "No, carrying passengers is never allowed."
    - yes_no: "[[Yes, one passenger may ride with you.]]"
  - q: "What checks do I have to do?"
    answers:
    - citation: "Whenever you begin a shift, check the brakes, the horn and the forks [1]."

- passages:
  - "Methods. We randomly assigned 420 office workers to either a daily 20-minute lunchtime walk or a seated break for twelve weeks. Participants were not paid."
  - "Results. Nightly sleep increased by 26 minutes in the walking group and by 4 minutes in the seated group. Self-reported stress fell in the walking group. There was no significant change in body weight in either group."
  - "Limitations. All participants worked for a single employer, and sleep was measured by diary rather than by wearable devices."
  questions:
  - q: "What did the study find?"
    answers:
    - paraphrase: "People who walked at lunch slept 26 minutes longer per night, versus a 4-minute gain for those who sat. The walkers also said they felt less stressed, while weight didn't change significantly in either group."
    - swap: "Sleep went up by 26 minutes a night in the [[seated]] group and by 4 minutes in the [[walking]] group."
    - negation: "The walking group slept 26 minutes more each night, but their self-reported stress [[did not fall]]."
    - invented: "Walkers gained 26 minutes of sleep a night and reported lower stress. [[They also took fewer sick days and had lower blood pressure.]]"
  - q: "How was it designed?"
    answers:
    - citation: "Over twelve weeks, 420 office workers were randomized to a 20-minute walk each lunchtime or a seated break [1]. Sleep was recorded in diaries [3]."
    - number: "The researchers randomized [[240]] office workers to a daily walk or a seated break for twelve weeks."
  - q: "Did the walkers lose a significant amount of weight?"
    answers:
    - yes_no: "[[Yes, the walking group lost a significant amount of weight.]]"
    - copy: "There was no significant change in body weight in either group."
  - q: "What are the weaknesses?"
    answers:
    - paraphrase: "Everyone in the study came from the same employer, and the sleep data relied on diaries instead of wearables."
  - q: "What was the average age of participants?"
    answers:
    - refusal: "These excerpts don't report the participants' ages."

- passages:
  - "Emberfall patch 3.4 notes. The level cap has been raised from 50 to 60. The Ranger's arrow damage is increased by 10%, and the Warlock's curse damage is reduced by 15%. A new four-player dungeon, the Sunken Archive, unlocks at level 55."
  - "Fixed a crash when opening the map while mounted. Existing save files remain compatible. Cross-play between PC and console is not supported yet. The download is 6.2 GB."
  questions:
  - q: "whats new in 3.4"
    answers:
    - paraphrase: "You can now level all the way to 60, and there's a new dungeon for four players called the Sunken Archive. The crash caused by opening the map on a mount has been fixed too."
    - invented: "Patch 3.4 raises the level cap to 60 and adds the Sunken Archive dungeon. [[Everyone who logs in this week gets a free phoenix mount.]]"
  - q: "any class changes?"
    answers:
    - paraphrase: "Rangers got a buff, with arrows hitting 10% harder. Warlocks were nerfed, and their curses now do 15% less damage."
    - swap: "The Ranger's arrow damage is [[reduced]] by 10%, and the Warlock's curse damage is [[increased]] by 15%."
  - q: "What level do I need for the new dungeon?"
    answers:
    - short: "Level 55"
    - number: "The Sunken Archive unlocks at level [[45]]."
  - q: "What happens to my old saves?"
    answers:
    - pleasantry: "Hey, adventurer! Your existing saves will still work after the patch. Have fun out there!"
    - negation: "Existing save files [[are not compatible]] with patch 3.4."
  - q: "I'm on PC, can I play with my friend on console?"
    answers:
    - yes_no: "Not yet, as there's no cross-play between PC and console."
    - yes_no: "[[Yes! Cross-play is supported.]]"

- passages:
  - '{"work_order": "WO-55120", "vehicle": "2019 Corvane Tessera", "odometer_miles": 61480, "service_advisor": "Nadia Bloom", "technician": "Ruben Achterberg", "completed": [{"job": "Oil and filter change", "cost_usd": 79}, {"job": "Front brake pad replacement", "cost_usd": 245}], "declined_by_customer": ["Cabin air filter replacement"], "total_usd": 324, "paid": false, "ready_for_pickup": true, "next_service_due_miles": 66500}'
  questions:
  - q: "What did you do to my car?"
    answers:
    - paraphrase: "We changed the oil and filter ($79) and put in new front brake pads ($245). You declined the cabin air filter replacement."
    - negation: "We changed the oil and filter, but [[didn't replace]] the front brake pads."
    - invented: "The oil and filter were changed and the front brake pads were replaced. [[We also rotated the tires and topped up the coolant at no charge.]]"
  - q: "Is it ready to pick up?"
    answers:
    - pleasantry: "Good afternoon! Yes, your Corvane Tessera is ready for pickup. We look forward to seeing you."
    - yes_no: "[[No, it isn't ready yet.]]"
  - q: "How much do I owe?"
    answers:
    - paraphrase: "The bill comes to $324 and hasn't been paid yet."
    - number: "Your total is [[$424]], which is still unpaid."
  - q: "Who handled the job?"
    answers:
    - paraphrase: "Ruben Achterberg was the technician, with Nadia Bloom as your service advisor."
    - swap: "The technician was [[Nadia Bloom]] and your service advisor was [[Ruben Achterberg]]."
  - q: "What time do you close today?"
    answers:
    - refusal: "I'm sorry, the work order doesn't show opening hours, so I can't say when the shop closes."

- passages:
  - "Little Wrens Nursery is open Monday to Friday, 7:30 am to 6:00 pm. Children under two are in the Acorn room, and children aged two to four are in the Oak room. Late collection is charged at £10 for every 15 minutes."
  - "Children must stay at home for 48 hours after the last episode of vomiting or diarrhoea. Fees are still payable for days missed through illness."
  - "Lunch and snacks are included in the fees. Nappies are not provided, so please bring your own. We are a nut-free setting."
  questions:
  - q: "My son threw up last night. When can he come back?"
    answers:
    - reworded_number: "He'll need to stay home for two full days after the last time he vomited."
    - number: "He can return [[24 hours]] after the last episode of vomiting."
    - invented: "He needs to stay at home for 48 hours after he was last sick. [[Please bring a doctor's note on his first day back.]]"
  - q: "Do I still pay when he's off sick?"
    answers:
    - copy: "Fees are still payable for days missed through illness."
    - yes_no: "[[No, you aren't charged for sick days.]]"
  - q: "What's included and what do I need to bring?"
    answers:
    - citation: "Your fees cover lunch and snacks, but you'll need to supply your own nappies [3]."
    - negation: "Lunch and snacks [[are not included]] in the fees, and you'll need to bring your own nappies."
  - q: "How are the rooms split?"
    answers:
    - paraphrase: "The Acorn room is for the under-twos, while two- to four-year-olds go in the Oak room."
    - swap: "Under-twos are in the [[Oak]] room, and children aged two to four are in the [[Acorn]] room."
  - q: "What if I'm late for pickup?"
    answers:
    - paraphrase: "There's a £10 charge for each 15 minutes that you're late."

- passages:
  - "Solvara Energy's NightSaver tariff charges 9p per kWh off-peak and 31p per kWh at peak times. Off-peak hours run from midnight to 5 am every day. The standing charge is 52p per day."
  - "You need a smart meter to join. If you don't have one, we will install it free of charge. Rates are fixed for 24 months, and there are no exit fees."
  questions:
  - q: "What are the NightSaver rates?"
    answers:
    - paraphrase: "Each kWh costs 9p during off-peak hours and 31p at peak. On top of that there's a daily standing charge of 52p."
    - swap: "You pay 9p per kWh [[at peak times]] and 31p per kWh [[off-peak]]."
  - q: "When is the cheap period?"
    answers:
    - short: "Midnight to 5 am, daily."
    - number: "Off-peak runs from midnight to [[7 am]] every day."
  - q: "Do I need a smart meter?"
    answers:
    - yes_no: "Yes, you do, and Solvara will fit one for free if you don't already have it."
    - yes_no: "[[No, any meter will do.]]"
  - q: "Am I locked in?"
    answers:
    - reworded_number: "Your rates are fixed for two years, but you can leave without paying an exit fee."
    - negation: "Rates are fixed for 24 months, and [[there are exit fees]]."
    - invented: "The rates are fixed for 24 months with no exit fees. [[New customers also receive a £50 welcome voucher.]]"
  - q: "How much do you pay for exported solar?"
    answers:
    - refusal: "I don't have any information on solar export rates, I'm afraid."

- passages:
  - "Kestrel Ridge backcountry permits. A permit is required for all overnight trips but not for day hikes. Permits cost $12 per person, and groups are limited to eight people."
  - "Campfires are prohibited above 9,000 feet. Food must be stored in a bear canister, which can be borrowed free from the ranger station."
  - "The Larch Lake trail is 6 miles long and rated easy. The Anvil Pass trail is 14 miles long and rated strenuous."
  questions:
  - q: "Do I need a permit for a day hike?"
    answers:
    - paraphrase: "Permits are only needed when you're staying overnight, so you can day hike without one."
    - yes_no: "[[Yes, day hikes require a permit.]]"
  - q: "What should we know before camping overnight?"
    answers:
    - citation: "You'll need a permit, which is $12 per person, and your group can't be larger than eight [1]. Keep your food in a bear canister, and don't light campfires above 9,000 feet [2]."
    - number: "Overnight trips need a permit, which costs $12 per person. Groups can have up to [[fifteen]] people [1]."
    - invented: "You need a $12 permit per person, and food has to be kept in a bear canister. [[Tents must be pitched at least 200 feet from any water source.]]"
  - q: "What's the rule on fires?"
    answers:
    - copy: "Campfires are prohibited above 9,000 feet."
    - negation: "Campfires [[are not prohibited]] above 9,000 feet."
  - q: "Which trail is easier?"
    answers:
    - paraphrase: "Larch Lake is the gentler option, at 6 miles with an easy rating. Anvil Pass is a strenuous 14 miles."
    - swap: "[[Anvil Pass]] is the easy one at 6 miles, whereas [[Larch Lake]] is 14 miles and strenuous."
  - q: "Where can I get a bear canister?"
    answers:
    - pleasantry: "Glad you asked! The ranger station lends them out for free. Happy trails!"

- passages:
  - "Incident review: checkout outage, 3 April. Checkout was unavailable for 90 minutes, from 10:05 to 11:35 UTC. The cause was an expired TLS certificate on the payment gateway. The expiry alert did not fire because it pointed to a retired hostname."
  - "Yusuf Demirel identified the cause and Carla Whitlock deployed the new certificate. About 3,000 orders failed. No customer data was lost or exposed. As a follow-up, certificate renewal will be automated by 30 April."
  questions:
  - q: "What caused the outage?"
    answers:
    - paraphrase: "The payment gateway's TLS certificate had run out. The alert for this never went off, as it was aimed at a hostname that's no longer in use."
    - negation: "An expired TLS certificate on the payment gateway caused it. The expiry alert [[did fire]]."
  - q: "What was the impact?"
    answers:
    - reworded_number: "Checkout was down for an hour and a half, and roughly three thousand orders failed."
    - number: "Checkout was unavailable for 90 minutes and about [[30,000]] orders failed."
  - q: "Who fixed it?"
    answers:
    - paraphrase: "Yusuf Demirel worked out what was wrong, and Carla Whitlock rolled out the replacement certificate."
    - swap: "[[Carla Whitlock]] found the cause, and [[Yusuf Demirel]] deployed the new certificate."
  - q: "Was any customer data exposed?"
    answers:
    - copy: "No customer data was lost or exposed."
    - yes_no: "[[Yes, some customer data was exposed.]]"
  - q: "What are we doing to stop it happening again?"
    answers:
    - citation: "The plan is to automate certificate renewal by 30 April [2]."
    - invented: "Certificate renewal will be automated by 30 April. [[The team is also moving to a second payment provider for redundancy.]]"

- passages:
  - "Adopting from Hollybank Animal Rescue. The adoption fee is $180 for dogs and $95 for cats. It covers vaccinations, microchipping and spay or neuter surgery. Adopters must be at least 21 years old, and renters need written permission from their landlord."
  - "We do not offer same-day adoptions. Every adoption begins with a 14-day trial, and the fee is refunded in full if you return the animal during the trial."
  questions:
  - q: "How much is it to adopt?"
    answers:
    - paraphrase: "Dogs are $180 and cats are $95. That price includes their shots, a microchip and spaying or neutering."
    - swap: "The fee is $180 for [[cats]] and $95 for [[dogs]]."
    - invented: "It's $180 for a dog or $95 for a cat, including vaccinations and microchipping. [[Each pet also goes home with a month of free food and insurance.]]"
  - q: "What are the requirements?"
    answers:
    - pleasantry: "Thank you for thinking about adoption! You need to be 21 or older and, if you rent, have your landlord's permission in writing. Feel free to ask me anything else."
    - number: "You must be at least [[18]] years old, and renters need written permission from their landlord."
    - negation: "Adopters have to be 21 or over. Renters [[do not need]] permission from their landlord."
  - q: "Do you do same-day adoptions?"
    answers:
    - yes_no: "No, we don't."
    - yes_no: "[[Yes, we do!]]"
  - q: "What if it doesn't work out?"
    answers:
    - reworded_number: "There's a two-week trial, and you get the whole fee back if you return the animal within that time."
  - q: "Do you have any rabbits right now?"
    answers:
    - refusal: "I can't tell from the information available whether there are any rabbits up for adoption."
