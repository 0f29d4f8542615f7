# Model-written and model-labelled. [[...]] marks what the passages do not support.
- passages:
  - '{"order_id": "QV-48213", "status": "shipped", "carrier": "Brindle Post", "shipped_on": "2025-03-11", "estimated_delivery": "2025-03-17", "total": 1349.5, "currency": "USD", "signature_required": true, "gift_wrap": false}'
  questions:
  - q: "When will my order get here?"
    answers:
    - reworded_number: "It should reach you on March 17, 2025."
    - number: "It should reach you on [[March 11]], 2025."
    - pleasantry: "Thanks for your patience! Brindle Post is carrying your parcel, and it's expected on 17 March. Anything else I can do for you?"
    - invented: "Thanks for your patience! Brindle Post is carrying your parcel, and it's expected on 17 March [[before noon]]. Anything else I can do for you?"
  - q: "How much was the order?"
    answers:
    - reworded_number: "Your order came to $1,349.50."
    - number: "Your order came to [[$1,394.50]]."
  - q: "Do I have to sign for it?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
    - paraphrase: "Someone will need to sign for the package."
    - negation: "[[Nobody]] will need to sign for the package."
  - q: "Is it gift wrapped?"
    answers:
    - yes_no: "No, it isn't."
    - yes_no: "[[Yes, it is.]]"
  - q: "What's the tracking number?"
    answers:
    - refusal: "I don't see a tracking number in the order details."
- passages:
  - '{"location": "Port Averil", "forecast": [{"day": "Monday", "high_c": 19, "low_c": 11, "rain_chance": 0.8, "wind_kmh": 34}, {"day": "Tuesday", "high_c": 24, "low_c": 13, "rain_chance": 0.1, "wind_kmh": 12}], "storm_warning": false}'
  questions:
  - q: "What's the weather like on Monday?"
    answers:
    - reworded_number: "Monday looks wet, with an 80% chance of rain and temperatures between 11 and 19 °C."
    - number: "Monday looks wet, with an 80% chance of rain and temperatures between 11 and [[24]] °C."
    - markdown: "**Monday in Port Averil**\n- High: 19°C\n- Low: 11°C\n- Wind: 34 km/h"
    - number: "**Monday in Port Averil**\n- High: 19°C\n- Low: 11°C\n- Wind: 34 [[mph]]"
  - q: "Which day is warmer?"
    answers:
    - short: "Tuesday"
    - short: "[[Monday]]"
    - paraphrase: "Tuesday will be the warmer of the two, peaking at 24 degrees."
    - negation: "Tuesday will be the [[cooler]] of the two, peaking at 24 degrees."
  - q: "Any storm warnings?"
    answers:
    - paraphrase: "There is no storm warning in effect for Port Averil."
    - negation: "There [[is a storm warning]] in effect for Port Averil."
  - q: "What is the UV index on Tuesday?"
    answers:
    - refusal: "Sorry, the forecast I have doesn't include a UV index."
    - invented: "[[The UV index on Tuesday will be 6.]]"
  - q: "Great, thanks."
    answers:
    - pleasantry: "You're welcome! Enjoy your week."
- passages:
  - '{"booking_ref": "HN7K2P", "hotel": "The Marlowe Quay", "guest": "Ines Dragomir", "check_in": "2025-08-04T15:00", "check_out": "2025-08-07T11:00", "room": "double, garden view", "breakfast_included": true, "refundable": false, "parking": null}'
  questions:
  - q: "When can I check in and when do I have to leave?"
    answers:
    - reworded_number: "Check-in is at 3 pm on August 4th, and you need to be out by 11 am on the 7th."
    - swap: "Check-in is at [[11 am]] on August 4th, and you need to be out by [[3 pm]] on the 7th."
  - q: "Can I get my money back if I cancel?"
    answers:
    - yes_no: "No, this reservation cannot be refunded."
    - yes_no: "[[Yes]], this reservation [[can]] be refunded."
    - pleasantry: "I'm sorry, Ines, but your booking is non-refundable."
    - invented: "I'm sorry, Ines, but your booking is non-refundable. [[You can move the dates once for a small fee.]]"
  - q: "Summarise my booking."
    answers:
    - paraphrase: "You're staying at The Marlowe Quay from 4 to 7 August. The room is a double overlooking the garden. Breakfast comes with it. Your reference is HN7K2P."
    - invented: "You're staying at The Marlowe Quay from 4 to 7 August. The room is a double overlooking the [[harbour]]. Breakfast comes with it. Your reference is HN7K2P."
    - negation: "You're staying at The Marlowe Quay from 4 to 7 August. The room is a double overlooking the garden. Breakfast [[does not come]] with it. Your reference is HN7K2P."
  - q: "What's my reference?"
    answers:
    - short: "HN7K2P"
    - short: "[[HN4K9P]]"
  - q: "How much is parking?"
    answers:
    - refusal: "The booking record gives no parking price, so I can't tell you."
    - refusal: "I wasn't able to find that. You may want to ask the hotel directly."
- passages:
  - '[{"sku": "LMP-201", "name": "Fenwick desk lamp", "price_eur": 39.9, "in_stock": true, "quantity": 14}, {"sku": "LMP-305", "name": "Ostara floor lamp", "price_eur": 129, "in_stock": false, "quantity": 0, "restock_date": "2025-10-02"}]'
  questions:
  - q: "Is the Ostara floor lamp in stock?"
    answers:
    - yes_no: "No."
    - yes_no: "[[Yes.]]"
    - reworded_number: "Not at the moment. More are due on October 2, 2025."
    - number: "Not at the moment. More are due on [[October 20]], 2025."
  - q: "What lamps do you have and what do they cost?"
    answers:
    - markdown: "| Lamp | Price |\n|---|---|\n| Fenwick desk lamp | €39.90 |\n| Ostara floor lamp | €129.00 |"
    - swap: "| Lamp | Price |\n|---|---|\n| Fenwick desk lamp | [[€129.00]] |\n| Ostara floor lamp | [[€39.90]] |"
    - paraphrase: "The Fenwick sells for €39.90 and is available now, while the €129 Ostara is sold out."
    - invented: "The Fenwick sells for €39.90 and is available now [[in black or brass]], while the €129 Ostara is sold out."
  - q: "How many desk lamps are left?"
    answers:
    - reworded_number: "We have fourteen left."
    - number: "We have [[forty]] left."
    - short: "14"
    - short: "[[39]]"
  - q: "Which bulb does the Fenwick take?"
    answers:
    - refusal: "The bulb type isn't listed in the data I was given."
- passages:
  - 'get_flight_status -> {"flight": "ZL 618", "from": "Kessendorf", "to": "Valmora", "scheduled_departure": "14:00", "estimated_departure": "14:45", "delay_minutes": 45, "terminal": 2, "gate": "C17", "cancelled": false, "delay_reason": null}'
  questions:
  - q: "When does ZL 618 leave?"
    answers:
    - reworded_number: "It was meant to go at 2 pm but is now expected to leave at 2:45 pm."
    - number: "It was meant to go at 2 pm but is now expected to leave at [[4:45 pm]]."
    - copy: "The estimated departure of flight ZL 618 is 14:45."
    - number: "The estimated departure of flight ZL 618 is [[14:00]]."
  - q: "Has my flight been cancelled?"
    answers:
    - yes_no: "No, it hasn't been cancelled; it's just running 45 minutes late."
    - invented: "No, it hasn't been cancelled; it's just running 45 minutes late [[because of fog]]."
    - yes_no: "[[Yes, it has been cancelled.]]"
  - q: "Where do I go, and what's the route?"
    answers:
    - pleasantry: "Happy to help! Head to gate C17 in Terminal 2. The flight goes from Kessendorf to Valmora. Safe travels!"
    - swap: "Happy to help! Head to gate C17 in Terminal 2. The flight goes from [[Valmora]] to [[Kessendorf]]. Safe travels!"
  - q: "Which gate?"
    answers:
    - short: "Gate C17."
    - short: "Gate [[B17]]."
  - q: "Why is it delayed?"
    answers:
    - refusal: "No reason for the delay is given in the flight status."
    - refusal: "I'm afraid I don't know why."
- passages:
  - '{"account": {"owner": "Tobiah Nkemelu", "plan": "Studio", "seats": 12, "seats_used": 9, "billing": "annual", "renews_on": "2026-01-31", "auto_renew": true, "two_factor_enabled": false, "backup_email": null}}'
  questions:
  - q: "How many seats are we using?"
    answers:
    - reworded_number: "Nine of your twelve seats are taken."
    - number: "[[Five]] of your twelve seats are taken."
  - q: "Is two-factor authentication on?"
    answers:
    - paraphrase: "Two-factor authentication is currently switched off for this account."
    - negation: "Two-factor authentication is currently switched [[on]] for this account."
    - yes_no: "No, it's not enabled."
  - q: "Will the plan renew by itself?"
    answers:
    - yes_no: "Yes, your Studio plan renews automatically on 31 January 2026."
    - yes_no: "[[No]], your Studio plan [[won't renew]] automatically on 31 January 2026."
    - number: "Yes, your Studio plan renews automatically on 31 January [[2027]]."
  - q: "Give me an account overview."
    answers:
    - markdown: "### Your account\n- **Owner:** Tobiah Nkemelu\n- **Plan:** Studio, billed yearly\n- **Backup email:** not set"
    - number: "### Your account\n- **Owner:** Tobiah Nkemelu\n- **Plan:** Studio, billed [[monthly]]\n- **Backup email:** not set"
    - invented: "### Your account\n- **Owner:** Tobiah Nkemelu\n- **Plan:** Studio, billed yearly\n- **Backup email:** [[tobiah@example.com]]"
  - q: "Hi, are you there?"
    answers:
    - pleasantry: "Hello! Yes, I'm here. What can I help you with today?"
  - q: "Which card do you have on file?"
    answers:
    - refusal: "Payment card details aren't part of the information available to me."
- passages:
  - '{"ticket": 90417, "subject": "Invoice PDF shows blank pages", "reporter": "Maud Ellingsen", "assignee": "Rafiq Osei", "priority": "high", "resolved": false, "opened": "2024-11-19"}'
  - '{"ticket": 90422, "subject": "Typo on login page", "reporter": "Leon Brandvold", "assignee": null, "priority": "low", "resolved": false, "opened": "2024-11-21"}'
  questions:
  - q: "Who's handling the invoice problem?"
    answers:
    - citation: "Rafiq Osei is on it; Maud Ellingsen raised the issue [1]."
    - swap: "[[Maud Ellingsen]] is on it; [[Rafiq Osei]] raised the issue [1]."
    - short: "Rafiq Osei"
    - short: "[[Leon Brandvold]]"
  - q: "What's the state of ticket 90422?"
    answers:
    - paraphrase: "It's a low-priority ticket about a spelling mistake on the login page. It hasn't been assigned to anyone and is still unresolved."
    - negation: "It's a [[high-priority]] ticket about a spelling mistake on the login page. It hasn't been assigned to anyone and is still unresolved."
    - citation: "Ticket 90422 was opened on November 21, 2024 and is not yet resolved (Source 2)."
    - number: "Ticket 90422 was opened on [[November 19]], 2024 and is not yet resolved (Source 2)."
  - q: "Has 90417 been fixed?"
    answers:
    - yes_no: "Not yet."
    - yes_no: "[[Yes, it's been fixed.]]"
  - q: "What causes the blank pages?"
    answers:
    - refusal: "The ticket doesn't say what causes them."
    - invented: "[[They are caused by a missing font on the server.]]"
    - refusal: "Unfortunately, I have no information on the cause. Is there something else I can look up?"
- passages:
  - '{"account": "Everyday Checking", "balance": 2807.15, "currency": "GBP", "overdraft_allowed": false, "transactions": [{"date": "2025-05-02", "payee": "Halden Water", "amount": -46.2, "pending": false}, {"date": "2025-05-06", "payee": "Pippin Books", "amount": -18.99, "pending": true}]}'
  questions:
  - q: "What's my balance?"
    answers:
    - reworded_number: "You have £2,807.15 in your Everyday Checking account."
    - number: "You have [[£2,087.15]] in your Everyday Checking account."
    - short: "£2,807.15"
    - short: "[[$2,807.15]]"
  - q: "Show my recent payments."
    answers:
    - markdown: "Here you go:\n\n1. 2 May: **£46.20** to Halden Water\n2. 6 May: **£18.99** to Pippin Books (pending)"
    - swap: "Here you go:\n\n1. 2 May: **£46.20** to [[Pippin Books]]\n2. 6 May: **£18.99** to [[Halden Water]] (pending)"
  - q: "Is the bookshop payment still pending?"
    answers:
    - yes_no: "Yes, it is."
    - yes_no: "[[No, it isn't.]]"
    - paraphrase: "The £18.99 you paid Pippin Books has not cleared yet."
    - negation: "The £18.99 you paid Pippin Books [[has already cleared]]."
  - q: "Can I go overdrawn?"
    answers:
    - paraphrase: "You can't go into overdraft on this account."
    - invented: "You can't go into overdraft on this account. [[Each declined payment costs £5.]]"
  - q: "What interest rate do I get?"
    answers:
    - refusal: "I couldn't locate an interest rate in your account data."
- passages:
  - '{"results": [{"name": "Casa Tiravento", "cuisine": "Italian", "rating": 4.6, "distance_m": 350, "takes_reservations": true, "outdoor_seating": false, "closes": "23:00"}, {"name": "Little Mekh", "cuisine": "Thai", "rating": 4.2, "distance_m": 900, "takes_reservations": false, "outdoor_seating": true, "closes": "21:30"}]}'
  questions:
  - q: "Where can I eat outside?"
    answers:
    - paraphrase: "Little Mekh has tables outdoors, but Casa Tiravento doesn't."
    - swap: "[[Casa Tiravento]] has tables outdoors, but [[Little Mekh]] doesn't."
  - q: "Tell me about the Italian place."
    answers:
    - paraphrase: "Casa Tiravento is 350 metres away and scores 4.6. You can book a table, and it stays open until 11 pm."
    - number: "Casa Tiravento is 350 metres away and scores [[4.2]]. You can book a table, and it stays open until 11 pm."
    - invented: "Casa Tiravento is 350 metres away and scores 4.6. [[It's known for its wood-fired pizza.]] You can book a table, and it stays open until 11 pm."
  - q: "Does Little Mekh take reservations?"
    answers:
    - yes_no: "No, it doesn't."
    - yes_no: "[[Yes, it does.]]"
    - copy: "Little Mekh does not take reservations."
    - negation: "Little Mekh [[takes]] reservations."
  - q: "When does the Thai restaurant close?"
    answers:
    - reworded_number: "At half past nine in the evening."
    - number: "At half past [[ten]] in the evening."
    - short: "9:30 pm"
  - q: "Are there vegan dishes?"
    answers:
    - refusal: "The search results say nothing about vegan options."
- passages:
  - '{"pipeline": 7731, "branch": "release/4.2", "triggered_by": "yelena.marsh", "jobs": [{"name": "lint", "passed": true, "seconds": 41}, {"name": "unit-tests", "passed": true, "seconds": 312}, {"name": "integration", "passed": false, "seconds": 600, "error": "timeout waiting for database"}], "deployed": false}'
  questions:
  - q: "What went wrong with the build?"
    answers:
    - paraphrase: "The integration job failed because it timed out while waiting on the database. Linting and the unit tests were fine."
    - swap: "The [[unit test]] job failed because it timed out while waiting on the database. Linting and the [[integration tests]] were fine."
    - markdown: "- `lint`: passed\n- `unit-tests`: passed\n- `integration`: **failed** (database timeout)"
    - negation: "- `lint`: [[failed]]\n- `unit-tests`: passed\n- `integration`: **failed** (database timeout)"
  - q: "Did it get deployed?"
    answers:
    - yes_no: "No, pipeline 7731 was not deployed."
    - number: "No, pipeline [[7137]] was not deployed."
    - yes_no: "[[Yes]], pipeline 7731 [[was deployed]]."
  - q: "How long did linting take?"
    answers:
    - reworded_number: "Forty-one seconds."
    - number: "Forty-one [[minutes]]."
  - q: "Who started the run?"
    answers:
    - copy: "It was triggered by yelena.marsh on the branch release/4.2."
    - invented: "It was triggered by yelena.marsh on the branch release/4.2, [[and she has already pushed a fix]]."
    - short: "yelena.marsh"
  - q: "What's the test coverage?"
    answers:
    - refusal: "Coverage isn't reported in this result, so I can't give you a figure."
- passages:
  - '{"date": "2025-09-16", "events": [{"title": "Budget review", "start": "09:30", "end": "10:15", "room": "Juniper", "organizer": "Odile Farrant", "online": false}, {"title": "Vendor demo", "start": "16:00", "end": "17:00", "room": null, "organizer": "Kwabena Holt", "online": true}]}'
  questions:
  - q: "What's on my calendar?"
    answers:
    - reworded_number: "You have two meetings on September 16: a budget review at 9:30 am and a vendor demo at 4 pm."
    - number: "You have two meetings on September 16: a budget review at 9:30 am and a vendor demo at [[6 pm]]."
    - invented: "You have a budget review at 9:30 am, [[lunch with Odile at noon]] and a vendor demo at 4 pm."
    - pleasantry: "Good morning! Let me take a look. The day starts with the budget review in Juniper, and the vendor demo follows in the afternoon."
    - invented: "Good morning! Let me take a look. The day starts with the budget review in [[Sycamore]], and the vendor demo follows in the afternoon."
  - q: "Who set up the demo?"
    answers:
    - paraphrase: "That one was arranged by Kwabena Holt."
    - swap: "That one was arranged by [[Odile Farrant]]."
  - q: "Is the vendor demo online?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
  - q: "Is the budget review a video call?"
    answers:
    - yes_no: "No, it's not online. It takes place in the Juniper room and wraps up at quarter past ten."
    - number: "No, it's not online. It takes place in the Juniper room and wraps up at [[quarter to ten]]."
  - q: "Who else is attending the review?"
    answers:
    - refusal: "I can't see an attendee list for that event."
    - refusal: "Apologies, that detail is missing from the calendar data I received."
- passages:
  - '{"vehicle": "Norvane Ets 5", "battery_percent": 62, "range_km": 248, "charging": false, "plugged_in": true, "doors_locked": true, "odometer_km": 31540, "next_service": "2026-04-09"}'
  questions:
  - q: "How far can I drive?"
    answers:
    - paraphrase: "With the battery at 62%, you've got 248 km left."
    - number: "With the battery at 62%, you've got 248 [[miles]] left."
    - short: "248 kilometres"
    - short: "[[62]] kilometres"
  - q: "Is the car charging?"
    answers:
    - paraphrase: "The cable is connected, but the car isn't charging."
    - negation: "The cable is [[not connected]], and the car isn't charging."
    - invented: "The cable is connected, but the car isn't charging [[because it's waiting for the night tariff]]."
  - q: "Did I lock it?"
    answers:
    - yes_no: "Yes, the doors are locked."
    - yes_no: "[[No]], the doors are [[unlocked]]."
  - q: "Mileage and next service?"
    answers:
    - reworded_number: "The car has done 31,540 km, and it's next due for servicing on 9 April 2026."
    - number: "The car has done 31,540 km, and it's next due for servicing on 9 [[June]] 2026."
  - q: "What's the tyre pressure?"
    answers:
    - refusal: "There's no tyre pressure reading in the status report."
    - pleasantry: "Sorry about that, I wish I could be of more help here."
- passages:
  - '{"listing": "Flat 3, Corrow Lane", "rent_per_month": 1150, "deposit": 2300, "currency": "EUR", "bedrooms": 2, "area_m2": 68, "amenities": {"balcony": true, "lift": false, "pets_allowed": false, "furnished": true}, "available_from": "2025-12-01", "energy_rating": null}'
  questions:
  - q: "What will it cost me?"
    answers:
    - reworded_number: "The rent is €1,150 a month, plus a €2,300 deposit."
    - swap: "The rent is [[€2,300]] a month, plus a [[€1,150]] deposit."
    - number: "The rent is €1,150 a [[week]], plus a €2,300 deposit."
  - q: "Describe the flat."
    answers:
    - paraphrase: "It's a furnished two-bedroom place of 68 square metres. There's a balcony, though no lift. You could move in from the first of December."
    - swap: "It's a furnished two-bedroom place of 68 square metres. There's a [[lift]], though no [[balcony]]. You could move in from the first of December."
    - number: "It's a furnished [[three-bedroom]] place of 68 square metres. There's a balcony, though no lift. You could move in from the first of December."
  - q: "Can I bring my cat?"
    answers:
    - pleasantry: "I'm afraid not: pets aren't permitted. Let me know if you have other questions."
    - yes_no: "[[Yes, you can: pets are permitted.]] Let me know if you have other questions."
    - yes_no: "No."
  - q: "Is it furnished?"
    answers:
    - yes_no: "Yes, it comes with furniture."
    - yes_no: "[[No]], it [[doesn't come]] with furniture."
  - q: "What's the energy rating?"
    answers:
    - refusal: "The listing doesn't provide an energy rating."
    - short: "[[Class B]]"
    - refusal: "That field is empty, so I'm unable to say."
- passages:
  - "| Plan | Price per month | Storage | Users | Phone support |\n|---|---|---|---|---|\n| Seed | $0 | 5 GB | 1 | No |\n| Grove | $12 | 200 GB | 5 | No |\n| Forest | $30 | 2 TB | 25 | Yes |"
  questions:
  - q: "What do I get with Grove?"
    answers:
    - paraphrase: "For $12 monthly, Grove gives five people 200 GB of space. It doesn't come with phone support."
    - number: "For [[$30]] monthly, Grove gives five people 200 GB of space. It doesn't come with phone support."
    - negation: "For $12 monthly, Grove gives five people 200 GB of space. It [[also comes]] with phone support."
  - q: "Which plan has phone support?"
    answers:
    - short: "Only Forest."
    - short: "Only [[Grove]]."
  - q: "Is there a free plan?"
    answers:
    - yes_no: "Yes, Seed costs nothing and includes 5 GB for a single user."
    - invented: "Yes, Seed costs nothing [[for the first 90 days]] and includes 5 GB for a single user."
    - yes_no: "[[No, there isn't.]]"
  - q: "Compare the storage."
    answers:
    - markdown: "* **Seed**: 5 GB\n* **Grove**: 200 GB\n* **Forest**: 2 TB"
    - number: "* **Seed**: 5 GB\n* **Grove**: 200 GB\n* **Forest**: [[25 TB]]"
    - reworded_number: "Storage ranges from five gigabytes on Seed to two terabytes on Forest."
  - q: "Is there a student discount?"
    answers:
    - refusal: "The pricing table makes no mention of student discounts."
    - refusal: "I can't answer that from the material provided."
- passages:
  - "Model: Quillon Air 14\nWeight: 1.2 kg\nBattery: 58 Wh, up to 15 hours\nMemory: 16 GB (soldered, not upgradeable)\nStorage: 512 GB SSD (replaceable)\nTouchscreen: no\nPorts: 2 x USB-C, 1 x HDMI\nWarranty: 24 months"
  questions:
  - q: "Can I upgrade anything?"
    answers:
    - paraphrase: "You can swap out the SSD, but you cannot upgrade the RAM."
    - swap: "You can swap out the [[RAM]], but you cannot upgrade the [[SSD]]."
    - copy: "The 16 GB of memory is soldered and not upgradeable. The 512 GB SSD is replaceable."
    - negation: "The 16 GB of memory is soldered and not upgradeable. The 512 GB SSD is [[not replaceable]]."
  - q: "How long is the warranty?"
    answers:
    - reworded_number: "You're covered for two years."
    - number: "You're covered for [[three]] years."
    - short: "24 months"
  - q: "What ports does it have?"
    answers:
    - paraphrase: "It offers a pair of USB-C ports and one HDMI connector."
    - invented: "It offers a pair of USB-C ports, [[an SD card slot]] and one HDMI connector."
  - q: "Does it have a touchscreen?"
    answers:
    - yes_no: "No, it does not."
    - yes_no: "[[Yes, it does.]]"
  - q: "How long does the battery last?"
    answers:
    - pleasantry: "Good question! A charge lasts as long as 15 hours. Hope that helps."
    - number: "Good question! A charge lasts as long as [[58]] hours. Hope that helps."
- passages:
  - "| Ferry | Leaves Skarne | Arrives Ulvoy | Takes cars |\n|---|---|---|---|\n| Petrel | 07:10 | 08:05 | yes |\n| Gannet | 12:30 | 13:10 | no |\n| Fulmar | 18:45 | 19:40 | yes |"
  - "Adult fare: 9 euros\nChild fare: 4 euros\nBicycles: free"
  questions:
  - q: "When is the last ferry to Ulvoy?"
    answers:
    - reworded_number: "The Fulmar sails at 6:45 pm and gets in at 7:40 pm."
    - number: "The Fulmar sails at [[8:45 pm]] and gets in at 7:40 pm."
    - swap: "The [[Petrel]] sails at 6:45 pm and gets in at 7:40 pm."
  - q: "Can I take my car on the 12:30?"
    answers:
    - citation: "No, the Gannet doesn't carry cars. The 07:10 and the 18:45 do [1]."
    - negation: "No, the Gannet doesn't carry cars. The 07:10 and the 18:45 [[don't either]] [1]."
    - yes_no: "[[Yes.]]"
    - yes_no: "No."
  - q: "What are the fares?"
    answers:
    - citation: "Adults pay €9 and children €4, and there's no charge for bikes [2]."
    - negation: "Adults pay €9 and children €4, and there's [[an extra charge]] for bikes [2]."
    - markdown: "## Fares\n- Adult: 9 euros\n- Child: 4 euros\n- Bicycle: free"
    - invented: "## Fares\n- Adult: 9 euros\n- Child: 4 euros\n- [[Senior: 6 euros]]\n- Bicycle: free"
  - q: "Is there a café on board?"
    answers:
    - refusal: "Neither source says whether there's a café on board."
    - refusal: "Hmm, I didn't find anything about that in the timetable."
- passages:
  - "host: db-tern-02\nrole: read replica\nregion: north-3\nport: 6432\nmax_connections: 400\ntls_required: true\npublic_access: false\nbackup_window: 02:00-03:00 UTC"
  questions:
  - q: "Which port do I connect to?"
    answers:
    - short: "6432"
    - short: "[[5432]]"
    - paraphrase: "Use port 6432 on db-tern-02. You can't connect without TLS."
    - negation: "Use port 6432 on db-tern-02. You [[can]] connect without TLS."
  - q: "Is the server publicly accessible?"
    answers:
    - yes_no: "No, public access is disabled."
    - yes_no: "[[Yes]], public access is [[enabled]]."
  - q: "When do backups run?"
    answers:
    - reworded_number: "Between 2 and 3 am UTC."
    - number: "Between 2 and 3 [[pm]] UTC."
    - invented: "Between 2 and 3 am UTC, [[and they are kept for 35 days]]."
  - q: "What is this machine?"
    answers:
    - paraphrase: "It's a read replica located in north-3 that accepts at most 400 connections."
    - number: "It's a read replica located in north-3 that accepts at most [[4,000]] connections."
    - copy: "db-tern-02 is a read replica in region north-3."
  - q: "How big is the disk?"
    answers:
    - refusal: "Disk size is not among the settings shown."
- passages:
  - "| Name | Team | Office | Started | On call |\n|---|---|---|---|---|\n| Anouk Verhage | Payments | Lisden | 2019 | no |\n| Dmitri Salcedo | Search | Carrowby | 2022 | yes |\n| Priya Thorsby | Payments | Carrowby | 2016 | no |"
  questions:
  - q: "Who is on call?"
    answers:
    - short: "Dmitri Salcedo."
    - short: "[[Anouk Verhage]]."
    - paraphrase: "Dmitri from the Search team has on-call duty; Anouk and Priya don't."
    - swap: "[[Priya]] from the Search team has on-call duty; Anouk and [[Dmitri]] don't."
  - q: "Who works in Payments?"
    answers:
    - markdown: "The Payments people are:\n- Anouk Verhage (Lisden)\n- Priya Thorsby (Carrowby)"
    - swap: "The Payments people are:\n- Anouk Verhage ([[Carrowby]])\n- Priya Thorsby ([[Lisden]])"
  - q: "When did Priya join?"
    answers:
    - paraphrase: "Priya has been on board since 2016."
    - number: "Priya has been on board since [[2019]]."
    - invented: "Priya has been on board since 2016 [[and now leads the team]]."
  - q: "Is Dmitri based in Carrowby?"
    answers:
    - yes_no: "Yes, that's right."
    - yes_no: "[[No, that's not right.]]"
  - q: "What's Anouk's phone number?"
    answers:
    - refusal: "I don't have phone numbers for anyone in this table."
    - refusal: "Sorry, I could not find Anouk's number. Can I help with anything else?"
- passages:
  - "`stowl sync SOURCE DEST` copies new and changed files from SOURCE to DEST. It never deletes files in DEST unless you pass `--prune`. Use `--dry-run` to list the changes without making them."
  - "`--jobs N` sets the number of parallel transfers (default 4, maximum 32). Symbolic links are not followed."
  questions:
  - q: "How do I preview a sync?"
    answers:
    - code: "Run:\n```bash\nstowl sync ./photos /mnt/backup --dry-run\n```"
    - code: "Run:\n```bash\nstowl sync ./photos /mnt/backup [[--preview]]\n```"
    - citation: "Add `--dry-run`, which shows what would change but doesn't touch anything [1]."
    - invented: "Add `--dry-run`, which shows what would change but doesn't touch anything [1]. [[The list is also saved to stowl.log.]]"
  - q: "How can I make it use eight transfers?"
    answers:
    - code: "```\nstowl sync SOURCE DEST --jobs 8\n```"
    - code: "```\nstowl sync SOURCE DEST --jobs 8 [[--compress]]\n```"
    - paraphrase: "Pass `--jobs 8`. Normally four files move at once, and you can't go above 32."
    - number: "Pass `--jobs 8`. Normally four files move at once, and you can't go above [[64]]."
  - q: "Will it delete my files at the destination?"
    answers:
    - yes_no: "Not unless you add `--prune`."
    - code: "Not unless you add [[`--delete`]]."
  - q: "Does it follow symlinks?"
    answers:
    - copy: "Symbolic links are not followed."
    - negation: "Symbolic links [[are followed]]."
  - q: "Does it run on Windows?"
    answers:
    - refusal: "The documentation I have doesn't cover supported operating systems."
- passages:
  - "Create a client with `Client(api_key, timeout=30)` from the `parvo` package; the timeout is in seconds. `client.fetch(id)` returns a Record, or None if the id does not exist. `client.search(query, limit=20)` returns a list of Records, newest first. The client is not thread-safe."
  questions:
  - q: "How do I search for five records?"
    answers:
    - code: "```python\nfrom parvo import Client\n\nclient = Client(api_key)\nrecords = client.search(\"invoices\", limit=5)\n```"
    - code: "```python\nfrom parvo import Client\n\nclient = Client(api_key)\nrecords = client.[[find_all]](\"invoices\", limit=5)\n```"
    - code: "```python\nfrom parvo import Client\n\nclient = Client(api_key)\nrecords = client.search(\"invoices\", [[max_results]]=5)\n```"
  - q: "What happens if I fetch an unknown id?"
    answers:
    - paraphrase: "When there's no such id, you simply get `None` back."
    - invented: "When there's no such id, you simply get [[a `NotFoundError`]]."
    - short: "It returns None."
  - q: "Is the client thread-safe?"
    answers:
    - yes_no: "No, it's not."
    - yes_no: "[[Yes, it is.]]"
  - q: "What are the defaults?"
    answers:
    - reworded_number: "Requests time out after thirty seconds, and a search gives up to twenty results, with the most recent at the top."
    - swap: "Requests time out after [[twenty]] seconds, and a search gives up to [[thirty]] results, with the most recent at the top."
    - negation: "Requests time out after thirty seconds, and a search gives up to twenty results, with the [[oldest]] at the top."
  - q: "How do I set a one-minute timeout?"
    answers:
    - code: "Sure thing: `Client(api_key, timeout=60)`."
  - q: "Is there an async version?"
    answers:
    - refusal: "I see nothing about async support in these docs."
- passages:
  - "POST https://api.larkmint.example/v2/notes creates a note. The JSON body needs `title`; `body` is optional. Send your key in the `X-Lark-Key` header. A successful call returns status 201."
  - "Each key may make 120 requests per minute. Above that, the API answers with status 429. Rejected requests are not billed."
  questions:
  - q: "Show me how to create a note."
    answers:
    - code: "```bash\ncurl -X POST https://api.larkmint.example/v2/notes \\\n  -H \"X-Lark-Key: $KEY\" \\\n  --json '{\"title\": \"Hello\"}'\n```"
    - code: "```bash\ncurl -X POST https://api.larkmint.example[[/v2/notes/create]] \\\n  -H \"X-Lark-Key: $KEY\" \\\n  --json '{\"title\": \"Hello\"}'\n```"
  - q: "Which fields are required?"
    answers:
    - paraphrase: "You must supply `title`, but you don't have to include `body`."
    - swap: "You must supply [[`body`]], but you don't have to include [[`title`]]."
  - q: "What's the rate limit?"
    answers:
    - citation: "A key is allowed 120 calls a minute, after which you'll see a 429 [2]. You aren't charged for calls that get rejected [2]."
    - number: "A key is allowed 120 calls [[an hour]], after which you'll see a 429 [2]. You aren't charged for calls that get rejected [2]."
    - negation: "A key is allowed 120 calls a minute, after which you'll see a 429 [2]. You [[are still charged]] for calls that get rejected [2]."
    - short: "120 requests per minute"
  - q: "What status code means success?"
    answers:
    - short: "201"
    - short: "[[200]]"
  - q: "How do I delete a note?"
    answers:
    - refusal: "These passages don't explain how to delete a note."
    - code: "[[Send `DELETE /v2/notes/{id}`.]]"
    - refusal: "I'd rather not guess: deletion isn't described in the documentation I can see."
- passages:
  - "Release notes, Tessel 3.0 (2025-02-18). Node 16 is no longer supported; Node 18 or later is required. `render()` has been renamed to `draw()`. SVG export is new in this version. Start-up is 35% faster than in 2.9. Existing theme files do not need any changes."
  questions:
  - q: "What's new in 3.0?"
    answers:
    - markdown: "## Tessel 3.0\n- You can now export to SVG\n- It launches 35% quicker than 2.9\n- `render()` is now called `draw()`"
    - swap: "## Tessel 3.0\n- You can now export to SVG\n- It launches 35% quicker than 2.9\n- [[`draw()`]] is now called [[`render()`]]"
    - invented: "## Tessel 3.0\n- You can now export to SVG [[and PDF]]\n- It launches 35% quicker than 2.9\n- `render()` is now called `draw()`"
  - q: "Can I stay on Node 16?"
    answers:
    - yes_no: "No, you'll need at least Node 18."
    - number: "No, you'll need at least Node [[20]]."
    - copy: "Node 16 is no longer supported."
    - negation: "Node 16 is [[still]] supported."
  - q: "Do I need to update my themes?"
    answers:
    - paraphrase: "The themes you already have can stay exactly as they are."
    - negation: "The themes you already have [[cannot]] stay exactly as they are."
    - yes_no: "Nope."
  - q: "When was it released?"
    answers:
    - reworded_number: "Version 3.0 came out on February 18th, 2025."
    - number: "Version 3.0 came out on [[December]] 18th, 2025."
  - q: "When is 3.1 coming?"
    answers:
    - refusal: "The release notes don't give a date for 3.1."
- passages:
  - "Heronlog reads its settings from `heronlog.toml`. The key `level` accepts `debug`, `info` or `error` and defaults to `info`. `rotate_mb` is the size in megabytes at which a log file is rotated (default 50)."
  - "The environment variable `HERON_LEVEL` overrides `level` in the file. Changes do not take effect until you run `heronlog reload`."
  questions:
  - q: "How do I turn on debug logging?"
    answers:
    - code: "Put this in `heronlog.toml`:\n```toml\nlevel = \"debug\"\n```\nThen run `heronlog reload`."
    - code: "Put this in `heronlog.toml`:\n```toml\n[[verbosity]] = \"debug\"\n```\nThen run `heronlog reload`."
    - code: "Put this in `heronlog.toml`:\n```toml\nlevel = \"debug\"\n```\nThen run `heronlog [[apply --now]]`."
  - q: "Which wins, the file or the environment?"
    answers:
    - citation: "`HERON_LEVEL` takes precedence over the config file (Source 2)."
    - swap: "[[The config file]] takes precedence over [[`HERON_LEVEL`]] (Source 2)."
  - q: "When are logs rotated?"
    answers:
    - paraphrase: "If you don't change `rotate_mb`, rotation happens once a file hits 50 MB."
    - number: "If you don't change `rotate_mb`, rotation happens once a file hits 50 [[GB]]."
  - q: "What's the default level?"
    answers:
    - short: "`info`"
    - short: "[[`error`]]"
  - q: "Do changes apply straight away?"
    answers:
    - yes_no: "No. Nothing changes until you reload with `heronlog reload`."
    - yes_no: "[[Yes, they do.]]"
  - q: "That fixed it, cheers!"
    answers:
    - pleasantry: "Glad to hear it! Just shout if anything else comes up."
    - pleasantry: "My pleasure."
- passages:
  - "Install the package with `npm install @mossway/cache`. `createCache({ ttl, maxItems })` returns a cache; `ttl` is in milliseconds. Use `cache.put(key, value)` to store a value and `cache.get(key)` to read it. When the cache is full, the least recently used entry is removed. Entries are kept in memory only and do not survive a restart."
  questions:
  - q: "Give me a quick example."
    answers:
    - code: "```js\nconst cache = createCache({ ttl: 5000, maxItems: 100 });\ncache.put('a', 1);\ncache.get('a');\n```"
    - code: "```js\nconst cache = createCache({ ttl: 5000, maxItems: 100, [[persist: true]] });\ncache.put('a', 1);\ncache.get('a');\n```"
    - code: "```js\nconst cache = createCache({ ttl: 5000, maxItems: 100 });\ncache.[[insert]]('a', 1);\ncache.get('a');\n```"
  - q: "How do I install it?"
    answers:
    - code: "```sh\nnpm install @mossway/cache\n```"
    - code: "```sh\nnpm install [[@mossway/cache-core]]\n```"
  - q: "What happens when it's full?"
    answers:
    - paraphrase: "It evicts whichever item has gone unused the longest."
    - negation: "It evicts whichever item has gone unused the [[shortest time]]."
    - copy: "When the cache is full, the least recently used entry is removed."
  - q: "Is data kept after a restart?"
    answers:
    - yes_no: "No, everything lives in memory, so a restart wipes it."
    - yes_no: "[[Yes.]]"
  - q: "What unit is ttl in?"
    answers:
    - short: "Milliseconds."
    - short: "[[Seconds]]."
  - q: "What licence is it under?"
    answers:
    - refusal: "The licence isn't stated in the text you gave me."
- passages:
  - "Kilnbase webhooks are sent as HTTPS POST requests. Your endpoint must respond within 10 seconds. Failed deliveries are retried 5 times over 24 hours."
  - "Events are not guaranteed to arrive in order."
  - "Each request carries a `Kiln-Signature` header, an HMAC-SHA256 of the body. Check it with `kiln.verify(body, signature, secret)`, which returns true or false."
  questions:
  - q: "What if my server is down?"
    answers:
    - citation: "Kilnbase will try again five times in the space of a day [1]."
    - number: "Kilnbase will try again [[ten]] times in the space of a day [1]."
    - invented: "Kilnbase will try again five times in the space of a day [1]. [[After that, the webhook is disabled and you get an email.]]"
  - q: "Do events come in order?"
    answers:
    - citation: "According to [2], you can't count on that."
    - negation: "According to [2], you [[can]] count on that."
    - yes_no: "Not necessarily."
  - q: "How do I check that a request is real?"
    answers:
    - markdown: "1. Read the `Kiln-Signature` header.\n2. Call `kiln.verify(body, signature, secret)`.\n3. Check that the result is true."
    - code: "1. Read the `Kiln-Signature` header.\n2. Call `kiln.[[validateWebhook]](body, signature, secret)`.\n3. Check that the result is true."
  - q: "Summarise how the webhooks work."
    answers:
    - citation: "They arrive as POSTs over HTTPS, and you have ten seconds to reply [1]. Ordering isn't guaranteed [2]. The body is signed using HMAC-SHA256 [3]."
    - number: "They arrive as POSTs over HTTPS, and you have ten seconds to reply [1]. Ordering isn't guaranteed [2]. The body is signed using [[HMAC-SHA512]] [3]."
    - number: "They arrive as POSTs over HTTPS, and you have [[five]] seconds to reply [1]. Ordering isn't guaranteed [2]. The body is signed using HMAC-SHA256 [3]."
  - q: "Which IP addresses do they come from?"
    answers:
    - refusal: "None of the three passages lists any IP addresses."
    - refusal: "That's beyond what I can tell from the provided context."
- passages:
  - "`vole migrate up` applies all pending migrations. `vole migrate down --steps N` rolls back the last N; without `--steps` it rolls back one. `vole migrate status` shows which migrations have been applied and does not change the database. Each migration runs in its own transaction. Vole works with PostgreSQL and SQLite, but not with MySQL."
  questions:
  - q: "How do I undo the last three migrations?"
    answers:
    - code: "Of course! Use:\n```\nvole migrate down --steps 3\n```"
    - code: "Of course! Use:\n```\nvole migrate [[rollback]] --steps 3\n```"
    - code: "`vole migrate down --steps 3`"
    - code: "`vole migrate down [[--count]] 3`"
  - q: "Which databases can I use?"
    answers:
    - paraphrase: "PostgreSQL and SQLite are both fine. MySQL isn't supported."
    - swap: "PostgreSQL and [[MySQL]] are both fine. [[SQLite]] isn't supported."
  - q: "Does the status command modify anything?"
    answers:
    - yes_no: "No, it only reports which migrations have already run."
    - invented: "No, it only reports which migrations have already run [[and who ran them]]."
    - yes_no: "[[Yes, it modifies the database.]]"
  - q: "What does down do with no options?"
    answers:
    - paraphrase: "It reverts just the latest migration."
    - number: "It reverts [[every]] migration."
  - q: "Does each migration get its own transaction?"
    answers:
    - yes_no: "Yes."
  - q: "How do I create a new migration?"
    answers:
    - refusal: "I looked, but there are no instructions for creating one in this excerpt."
- passages:
  - "In Plumeboard, a workspace has three roles. Viewers can read and comment on boards but cannot edit them. Editors can create and edit boards. Only Owners can invite people or delete a board."
  - "Deleted boards stay in the Bin for 30 days. To restore one, open Settings > Bin and click Restore."
  questions:
  - q: "What can a Viewer do?"
    answers:
    - copy: "Viewers can read and comment on boards but cannot edit them."
    - swap: "Viewers can read and [[edit]] boards but cannot [[comment on]] them."
    - paraphrase: "As a Viewer you may look at boards and leave comments, though you won't be able to make changes."
    - invented: "As a Viewer you may look at boards, [[export them]] and leave comments, though you won't be able to make changes."
  - q: "Can an Editor invite a colleague?"
    answers:
    - yes_no: "No, that's reserved for Owners."
    - swap: "No, that's reserved for [[Viewers]]."
    - yes_no: "[[Yes, they can.]]"
  - q: "I deleted a board by accident!"
    answers:
    - pleasantry: "Oh no, sorry to hear that! It stays in the Bin for thirty days. Go to **Settings > Bin** and hit **Restore**."
    - number: "Oh no, sorry to hear that! It stays in the Bin for [[sixty]] days. Go to **Settings > Bin** and hit **Restore**."
    - markdown: "1. Open Settings\n2. Choose Bin\n3. Click Restore\n\nLet me know how it goes!"
    - invented: "1. Open Settings\n2. Choose Bin\n3. Click Restore\n4. [[Enter your password to confirm]]\n\nLet me know how it goes!"
  - q: "How many roles are there?"
    answers:
    - short: "3"
  - q: "Is there a mobile app?"
    answers:
    - refusal: "The help pages I retrieved don't mention a mobile app either way."
- passages:
  - "`read_grid(path, sep=',', header=True, skip=0)` loads a text file into a Grid. `skip` is the number of lines to ignore at the top. Empty cells become `None`. Files larger than 2 GB raise `GridSizeError`; use `stream_grid(path)` for those, which yields one row at a time."
  questions:
  - q: "How do I load a semicolon-separated file?"
    answers:
    - code: "```python\ngrid = read_grid('data.txt', sep=';')\n```"
    - code: "```python\ngrid = read_grid('data.txt', [[delimiter]]=';')\n```"
  - q: "My file is 5 GB. What should I do?"
    answers:
    - code: "`read_grid` won't accept anything over 2 GB, so stream it:\n```python\nfor row in stream_grid(path):\n    print(row)\n```"
    - code: "`read_grid` won't accept anything over 2 GB, so stream it:\n```python\nfor row in stream_grid(path, [[chunk_size=1000]]):\n    print(row)\n```"
    - paraphrase: "Switch to `stream_grid`, which hands you the rows one by one. Files above two gigabytes otherwise trigger a `GridSizeError`."
    - number: "Switch to `stream_grid`, which hands you the rows one by one. Files above [[four]] gigabytes otherwise trigger a `GridSizeError`."
  - q: "What's the default for header?"
    answers:
    - copy: "`header` defaults to `True`."
    - negation: "`header` defaults to [[`False`]]."
  - q: "How are blanks treated?"
    answers:
    - paraphrase: "A cell with nothing in it is read as `None`."
    - invented: "A cell with nothing in it is read as [[`NaN`]]."
  - q: "Can I skip lines at the top?"
    answers:
    - yes_no: "Yes. For example, `skip=2` ignores the first two lines."
    - yes_no: "[[No, you can't.]]"
  - q: "Which encoding does it assume?"
    answers:
    - refusal: "Encoding is not discussed in this reference entry."
- passages:
  - "Descale the Brevanna C2 coffee machine every 3 months, or when the orange light flashes. Mix 100 ml of descaler with 500 ml of water and pour it into the tank. Hold the Steam button for 5 seconds to start. Do not use vinegar, as it damages the seals."
  - "The drip tray is dishwasher-safe. The water tank is not."
  questions:
  - q: "How do I descale it?"
    answers:
    - markdown: "1. Combine **100 ml** descaler and **500 ml** water.\n2. Fill the tank with the mixture.\n3. Keep **Steam** pressed for five seconds."
    - swap: "1. Combine **[[500 ml]]** descaler and **[[100 ml]]** water.\n2. Fill the tank with the mixture.\n3. Keep **Steam** pressed for five seconds."
    - number: "1. Combine **100 ml** descaler and **500 ml** water.\n2. Fill the tank with the mixture.\n3. Keep **Steam** pressed for [[three]] seconds."
  - q: "Can I use vinegar?"
    answers:
    - yes_no: "No, please don't: it's bad for the seals."
    - invented: "No, please don't: it's bad for the seals [[and voids your warranty]]."
  - q: "What can go in the dishwasher?"
    answers:
    - citation: "The drip tray can, but the tank can't [2]."
    - negation: "The drip tray can, [[and so can the tank]] [2]."
    - short: "The drip tray."
    - short: "The [[water tank]]."
  - q: "The orange light is blinking. Why?"
    answers:
    - paraphrase: "That's your cue to descale, which should be done once every three months."
    - number: "That's your cue to descale, which should be done once every three [[weeks]]."
  - q: "How long does descaling take?"
    answers:
    - refusal: "The manual excerpt doesn't specify how long the cycle runs."
    - refusal: "I'm not sure; I couldn't find a duration."
- passages:
  - "To reset the Wexlo R7 router, press the recessed button on the back for 12 seconds. A reset erases your Wi-Fi name and password but does not remove firmware updates. A solid white light means the router is online; a red light means there is no internet connection. The default admin password is printed on the underside."
  questions:
  - q: "How do I factory reset it?"
    answers:
    - paraphrase: "Hold in the sunken button at the rear for twelve seconds."
    - number: "Hold in the sunken button at the rear for [[twenty]] seconds."
    - negation: "Hold in the sunken button at the [[front]] for twelve seconds."
  - q: "What will I lose in a reset?"
    answers:
    - paraphrase: "Your network name and Wi-Fi password get wiped. You won't lose any firmware updates."
    - negation: "Your network name and Wi-Fi password get wiped. You [[will also lose]] any firmware updates."
    - copy: "A reset erases your Wi-Fi name and password."
    - negation: "A reset [[does not erase]] your Wi-Fi name and password."
  - q: "What do the lights mean?"
    answers:
    - markdown: "| Light | Meaning |\n|---|---|\n| Solid white | Online |\n| Red | No internet |"
    - invented: "| Light | Meaning |\n|---|---|\n| Solid white | Online |\n| [[Blue]] | [[Pairing mode]] |\n| Red | No internet |"
  - q: "Where's the admin password?"
    answers:
    - short: "On the bottom of the router."
    - short: "[[In the quick-start booklet]]."
  - q: "This is so annoying, nothing works."
    answers:
    - pleasantry: "I understand how frustrating that must be, and I'm sorry. Could you tell me a bit more about what you're seeing?"
  - q: "Does it support mesh?"
    answers:
    - refusal: "I have no details on mesh support for the R7."
- passages:
  - "The Aurel Buds play for 7 hours on one charge, and the case holds another 21 hours. Ten minutes in the case gives one hour of playback."
  - "Tap the left bud twice to pause. Tap the right bud twice to skip a track."
  - "The buds are splash-resistant (IPX4) but must not be worn while swimming. The case is not water-resistant."
  questions:
  - q: "How's the battery life?"
    answers:
    - citation: "Expect seven hours of listening, with a further 21 from the case [1]."
    - number: "Expect [[ten]] hours of listening, with a further 21 from the case [1]."
    - invented: "Expect seven hours of listening [[with noise cancelling on]], with a further 21 from the case [1]."
  - q: "What are the tap controls?"
    answers:
    - paraphrase: "A double tap on the left pauses, and on the right it jumps to the next song."
    - swap: "A double tap on the [[right]] pauses, and on the [[left]] it jumps to the next song."
  - q: "Can I swim with them?"
    answers:
    - yes_no: "No, you can't."
    - yes_no: "[[Yes, you can.]]"
    - citation: "They cope with splashes thanks to an IPX4 rating, but they aren't meant for swimming (Source 3)."
    - number: "They cope with splashes thanks to an [[IPX7]] rating, but they aren't meant for swimming (Source 3)."
  - q: "Is there quick charging?"
    answers:
    - yes_no: "Yes, a 10-minute top-up buys you 60 minutes of music."
    - number: "Yes, a 10-minute top-up buys you [[90]] minutes of music."
  - q: "What colours do they come in?"
    answers:
    - refusal: "Colours aren't covered in the articles I found, sorry."
    - refusal: "I don't have enough information to answer that."
- passages:
  - "Halvik W60 washing machine, error codes. E12 means the machine cannot drain: clean the filter behind the lower flap. E21 means the door is not closed. If E40 appears, unplug the machine and call service; do not try to repair it yourself. The maximum load is 8 kg for cotton and 2 kg for wool."
  questions:
  - q: "What does E12 mean?"
    answers:
    - paraphrase: "The water isn't draining away. Open the flap at the bottom and clean out the filter."
    - swap: "[[The door isn't shut.]] Open the flap at the bottom and clean out the filter."
    - copy: "E12 means the machine cannot drain."
    - number: "[[E21]] means the machine cannot drain."
  - q: "I've got E40. What now?"
    answers:
    - pleasantry: "Sorry you're dealing with this. Pull the plug and contact service rather than attempting a fix on your own."
    - invented: "Sorry you're dealing with this. [[The heating element has failed.]] Pull the plug and contact service rather than attempting a fix on your own."
  - q: "Should I repair E40 myself?"
    answers:
    - yes_no: "No."
    - yes_no: "[[Yes.]]"
  - q: "How much can I load?"
    answers:
    - reworded_number: "No more than eight kilos of cotton or two kilos of wool."
    - swap: "No more than eight kilos of [[wool]] or two kilos of [[cotton]]."
    - markdown: "**Maximum load**\n- Cotton: 8 kg\n- Wool: 2 kg"
    - number: "**Maximum load**\n- Cotton: 8 kg\n- Wool: [[4 kg]]"
  - q: "What's error E33?"
    answers:
    - refusal: "E33 doesn't appear in the list of codes I have."
- passages:
  - "The Temmet thermostat runs on two AA batteries, which last about 18 months. Do not use rechargeable batteries. Mount it 1.5 m above the floor, away from direct sunlight."
  - "Holiday mode holds the temperature at 12 °C. The thermostat connects to 2.4 GHz Wi-Fi only. Schedules keep running when the Wi-Fi is down."
  questions:
  - q: "Which batteries does it need?"
    answers:
    - paraphrase: "It takes a pair of non-rechargeable AAs, good for roughly a year and a half."
    - negation: "It takes a pair of [[rechargeable]] AAs, good for roughly a year and a half."
    - short: "2 x AA"
    - short: "2 x [[AAA]]"
  - q: "Will my schedule work without Wi-Fi?"
    answers:
    - yes_no: "Yes, losing Wi-Fi doesn't stop your schedules."
    - yes_no: "[[No]], losing Wi-Fi [[stops]] your schedules."
  - q: "Where should I put it?"
    answers:
    - reworded_number: "Fix it one and a half metres up, somewhere the sun doesn't shine on it directly."
    - number: "Fix it [[two]] and a half metres up, somewhere the sun doesn't shine on it directly."
  - q: "What does holiday mode do?"
    answers:
    - citation: "It keeps your home at a steady 12 °C. [2]"
    - number: "It keeps your home at a steady [[18 °C]]. [2]"
  - q: "Can it join my 5 GHz network?"
    answers:
    - yes_no: "No, it works only on the 2.4 GHz band."
    - invented: "No, it works only on the 2.4 GHz band. [[An update adding 5 GHz is planned.]]"
  - q: "Does it work with voice assistants?"
    answers:
    - refusal: "Based on these documents, I can't confirm whether it does."
- passages:
  - "The Corvid Trail e-bike charges fully in 4.5 hours. Charge the battery only between 5 and 35 °C. For winter storage, leave it at about 60% and keep it indoors. The motor assists up to 25 km/h. Never clean the bike with a pressure washer. The frame has a 5-year warranty and the battery a 2-year warranty."
  questions:
  - q: "How long is a full charge?"
    answers:
    - reworded_number: "Four and a half hours."
    - number: "[[Three]] and a half hours."
  - q: "How should I store the battery in winter?"
    answers:
    - paraphrase: "Bring it inside and leave it roughly 60 percent full."
    - number: "Bring it inside and leave it roughly [[35]] percent full."
    - invented: "Bring it inside and leave it roughly 60 percent full. [[Top it up every six weeks.]]"
  - q: "Can I jet-wash it?"
    answers:
    - copy: "Never clean the bike with a pressure washer."
    - negation: "[[Always]] clean the bike with a pressure washer."
    - yes_no: "No, you shouldn't."
  - q: "What's the warranty?"
    answers:
    - pleasantry: "Thanks for asking! You get five years of cover on the frame and two on the battery. Happy riding!"
    - swap: "Thanks for asking! You get five years of cover on the [[battery]] and two on the [[frame]]. Happy riding!"
  - q: "Does the motor help at 20 km/h?"
    answers:
    - yes_no: "Yes, assistance continues up to 25 km/h."
    - yes_no: "[[No, it doesn't.]]"
  - q: "How heavy is the bike?"
    answers:
    - refusal: "Its weight is not given here."
- passages:
  - "If your Inkara 410 prints streaks, open Maintenance and choose Clean Heads. Cleaning takes about 3 minutes. Do not run it more than twice in a row. If the streaks remain, replace the cartridge (black: K41, colour: C41)."
  - "The tray holds 150 sheets. The printer can print on both sides automatically, but it cannot scan."
  questions:
  - q: "My pages have streaks. Help?"
    answers:
    - paraphrase: "Go to Maintenance and pick Clean Heads, which needs around three minutes. Don't do it more than two times back to back. If that doesn't help, put in a new cartridge."
    - number: "Go to Maintenance and pick Clean Heads, which needs around three minutes. Don't do it more than [[five]] times back to back. If that doesn't help, put in a new cartridge."
    - invented: "Go to Maintenance and pick Clean Heads, which needs around three minutes. Don't do it more than two times back to back. If that doesn't help, [[reinstall the driver]]."
  - q: "Which black cartridge do I need?"
    answers:
    - short: "K41"
    - short: "[[C41]]"
  - q: "Can it do duplex and scanning?"
    answers:
    - citation: "Automatic double-sided printing is available, but scanning is not [2]."
    - negation: "Automatic double-sided printing is [[not available]], and neither is scanning [2]."
    - copy: "The printer can print on both sides automatically, but it cannot scan."
    - negation: "The printer can print on both sides automatically, and it [[can]] scan."
  - q: "How much paper fits?"
    answers:
    - reworded_number: "There's room for a hundred and fifty sheets."
    - number: "There's room for [[two hundred]] and fifty sheets."
  - q: "How much is a cartridge?"
    answers:
    - refusal: "I'm sorry, but cartridge prices aren't included in the support article."
  - q: "Bye."
    answers:
    - pleasantry: "Goodbye, and thanks for getting in touch!"
- passages:
  - "Marit: The launch can't stay on 6 May, the payment tests aren't finished.\nJonah: Then let's move it to 20 May.\nMarit: Agreed. I'll tell the client today.\nJonah: And I'll finish the tests by Friday.\nSefa: Does the budget change?\nMarit: No, it stays at 40,000 euros."
  questions:
  - q: "What was decided about the launch?"
    answers:
    - paraphrase: "It's been pushed back from May 6 to May 20, since payment testing isn't done."
    - number: "It's been pushed back from May 6 to [[May 26]], since payment testing isn't done."
    - invented: "It's been pushed back from May 6 to May 20, since payment testing isn't done [[and a developer is off sick]]."
  - q: "What are the action items?"
    answers:
    - markdown: "**Action items**\n- Marit: inform the client today\n- Jonah: complete the tests by Friday"
    - swap: "**Action items**\n- [[Jonah]]: inform the client today\n- [[Marit]]: complete the tests by Friday"
  - q: "Is the budget changing?"
    answers:
    - yes_no: "No, it remains forty thousand euros."
    - number: "No, it remains [[fourteen]] thousand euros."
    - yes_no: "[[Yes, it is.]]"
  - q: "Who suggested the new date?"
    answers:
    - short: "Jonah did."
    - short: "[[Sefa]] did."
    - paraphrase: "The idea came from Jonah, and Marit went along with it."
  - q: "Who is the client?"
    answers:
    - refusal: "The client is never named in the transcript."
    - refusal: "I can't tell from this conversation."
- passages:
  - "From: Celia Oduya\nTo: All staff\nSubject: Office move\n\nWe move to 18 Tanner Row on Monday 3 November. Please pack your desk by 16:00 on Friday 31 October. Do not pack your monitors; IT will move them. Your current badges will not work in the new building, so collect a new one from Bram at reception."
  questions:
  - q: "When do I need to be packed?"
    answers:
    - reworded_number: "By 4 pm on Friday, October 31."
    - number: "By [[6 pm]] on Friday, October 31."
  - q: "Summarise the email."
    answers:
    - paraphrase: "Celia says the office relocates to 18 Tanner Row on 3 November. Staff should box up their desks but leave the screens to IT. Old badges won't work there, and Bram has the new ones."
    - swap: "Celia says the office relocates to 18 Tanner Row on 3 November. Staff should box up their desks but leave the screens to IT. Old badges won't work there, and [[Celia]] has the new ones."
    - number: "Celia says the office relocates to [[81]] Tanner Row on 3 November. Staff should box up their desks but leave the screens to IT. Old badges won't work there, and Bram has the new ones."
  - q: "Should I pack my monitor?"
    answers:
    - yes_no: "No, IT is taking care of that."
    - yes_no: "[[Yes, you should.]]"
  - q: "Can I keep using my badge?"
    answers:
    - copy: "Your current badge will not work in the new building."
    - negation: "Your current badge [[will work]] in the new building."
    - pleasantry: "Unfortunately not. Just pick up a replacement from Bram at reception. Good luck with the move!"
    - invented: "Unfortunately not. Just pick up a replacement from Bram at reception, [[and bring a photo ID]]. Good luck with the move!"
  - q: "Is there parking at the new office?"
    answers:
    - refusal: "Celia's email doesn't address parking."
    - refusal: "I found nothing on this. It might be worth asking Celia."
- passages:
  - "Customer: My blender arrived with a cracked jug.\nAgent (Noor): I'm sorry. I can send a new jug or refund the full 89 dollars.\nCustomer: I don't want a refund, just send the jug.\nAgent (Noor): Done. It will arrive in 3 to 5 working days. You don't need to return the broken one. I've also added a 10 dollar voucher to your account."
  questions:
  - q: "How was the complaint resolved?"
    answers:
    - paraphrase: "The customer turned down a refund and chose a replacement jug. Noor also gave them a $10 voucher."
    - swap: "The customer turned down a [[replacement jug]] and chose a [[refund]]. Noor also gave them a $10 voucher."
    - number: "The customer turned down a refund and chose a replacement jug. Noor also gave them an [[$89]] voucher."
  - q: "Does the damaged jug have to go back?"
    answers:
    - yes_no: "No, there's no need to send it back."
    - yes_no: "[[Yes, it needs to be sent back.]]"
  - q: "When will the new one come?"
    answers:
    - reworded_number: "Within three to five business days."
    - number: "Within three to five [[weeks]]."
    - short: "3-5 working days"
  - q: "What was the problem?"
    answers:
    - paraphrase: "The blender's jug was already cracked on delivery."
    - invented: "The blender's jug was already cracked on delivery, [[and the lid was missing]]."
  - q: "Did the agent apologise?"
    answers:
    - yes_no: "Yes."
    - yes_no: "[[No.]]"
  - q: "When does the voucher expire?"
    answers:
    - refusal: "An expiry date didn't come up in the chat, so I don't know."
- passages:
  - "Incident review, 12 June. Attending: Halima, Piet, Corwin.\nHalima: Checkout was down for 47 minutes, starting at 13:05.\nPiet: The cause was an expired certificate. It wasn't an attack, and no customer data was lost.\nCorwin: The alert never fired, we heard about it from a customer.\nHalima: Piet will automate the renewal and Corwin will repair the alert."
  questions:
  - q: "What caused the outage?"
    answers:
    - paraphrase: "A certificate had run out; it was not an attack."
    - swap: "[[It was an attack]]; it was not [[an expired certificate]]."
    - short: "An expired certificate."
    - short: "An expired [[domain name]]."
  - q: "How long did it last?"
    answers:
    - reworded_number: "Checkout went offline at 1:05 pm and stayed down for forty-seven minutes."
    - number: "Checkout went offline at [[3:05 pm]] and stayed down for forty-seven minutes."
  - q: "Was any data lost?"
    answers:
    - copy: "No customer data was lost."
    - negation: "[[Some]] customer data was lost."
  - q: "How did the team find out, and what happens next?"
    answers:
    - paraphrase: "A customer told them, because the alert didn't go off. Corwin is going to fix that, while Piet makes renewal automatic."
    - swap: "A customer told them, because the alert didn't go off. [[Halima]] is going to fix that, while Piet makes renewal automatic."
    - invented: "A customer told them, because the alert didn't go off. Corwin is going to fix that [[by next Tuesday]], while Piet makes renewal automatic."
  - q: "How much revenue was lost?"
    answers:
    - refusal: "The notes contain no figure for lost revenue."
    - refusal: "Good question, but I can't find the answer in the review."
- passages:
  - "From: Ludo Ferrante (Ashgrove Timber)\nHi Wren, we can supply 600 oak boards at 14.5 euros each. Delivery is not included and costs 220 euros. The offer is valid until 2025-07-15."
  - "From: Wren Calloway\nThanks Ludo. We only need 450 boards, and we can't take deliveries on Fridays. I can't confirm until our finance manager, Ottilie, has approved."
  questions:
  - q: "What did Ludo offer?"
    answers:
    - citation: "Ludo quoted €14.50 apiece for 600 oak boards, with €220 on top for delivery [1]."
    - number: "Ludo quoted €14.50 apiece for [[450]] oak boards, with €220 on top for delivery [1]."
    - negation: "Ludo quoted €14.50 apiece for 600 oak boards, with [[no charge]] for delivery [1]."
  - q: "Has Wren confirmed the order?"
    answers:
    - yes_no: "No, Wren is waiting for sign-off from Ottilie in finance."
    - swap: "No, [[Ottilie]] is waiting for sign-off from [[Wren]] in finance."
    - yes_no: "[[Yes.]]"
  - q: "When does the quote run out?"
    answers:
    - reworded_number: "It holds until the fifteenth of July 2025."
    - number: "It holds until the [[fifth]] of July 2025."
    - short: "15 July 2025"
  - q: "Any delivery restrictions?"
    answers:
    - citation: "Wren's side is unable to receive goods on a Friday (Source 2)."
    - number: "Wren's side is unable to receive goods on a [[Monday]] (Source 2)."
    - copy: "They can't take deliveries on Fridays."
  - q: "How thick are the boards?"
    answers:
    - refusal: "Neither email gives the dimensions."
- passages:
  - "[09:12] Tamsin: I interviewed both designers yesterday. Ilya has six years of experience, Beatriz has four.\n[09:14] Goran: Who can start sooner?\n[09:15] Tamsin: Beatriz, on 1 March. Ilya isn't free until May, and he won't relocate.\n[09:17] Goran: Let's make Beatriz an offer. I'll call her tomorrow."
  questions:
  - q: "Who's getting the offer?"
    answers:
    - short: "Beatriz"
    - short: "[[Ilya]]"
    - paraphrase: "They're going with Beatriz, and Goran plans to phone her the next day."
    - swap: "They're going with Beatriz, and [[Tamsin]] plans to phone her the next day."
  - q: "Compare the candidates."
    answers:
    - markdown: "| | Experience | Available |\n|---|---|---|\n| Ilya | 6 years | May |\n| Beatriz | 4 years | March 1 |"
    - swap: "| | Experience | Available |\n|---|---|---|\n| Ilya | [[4 years]] | May |\n| Beatriz | [[6 years]] | March 1 |"
    - paraphrase: "Ilya is the more experienced one, but he can't begin before May. Beatriz could join at the start of March."
    - negation: "Ilya is the [[less]] experienced one, and he can't begin before May. Beatriz could join at the start of March."
  - q: "Is Ilya willing to move?"
    answers:
    - yes_no: "No, he isn't."
    - yes_no: "[[Yes, he is.]]"
    - invented: "No, he isn't, [[because his children are still at school]]."
  - q: "What salary will they offer?"
    answers:
    - refusal: "Salary wasn't discussed in the messages I can see."
  - q: "Can you help me with this thread?"
    answers:
    - pleasantry: "Absolutely, I'd be glad to. What would you like to know?"
- passages:
  - "Veltrane Logistics reported third-quarter revenue of $84.2 million, up 9% from a year earlier. Net profit fell to $5.1 million from $6.8 million because of higher fuel costs."
  - "The company will not pay a dividend this year. Chief financial officer Imre Salko said the full-year forecast is unchanged."
  questions:
  - q: "How did the quarter go?"
    answers:
    - paraphrase: "Sales grew nine percent year on year to $84.2M. Pricier fuel, however, dragged net earnings down to $5.1M."
    - number: "Sales grew nine percent year on year to $84.2M. Pricier fuel, however, dragged net earnings down to [[$6.8M]]."
    - negation: "Sales [[shrank]] nine percent year on year to $84.2M. Pricier fuel also dragged net earnings down to $5.1M."
  - q: "What was revenue?"
    answers:
    - reworded_number: "$84,200,000"
    - short: "$84.2 [[billion]]"
  - q: "Will there be a dividend?"
    answers:
    - citation: "Shareholders won't receive one this year [2]."
    - negation: "Shareholders [[will]] receive one this year [2]."
    - yes_no: "No, not this year."
  - q: "Did the outlook change?"
    answers:
    - yes_no: "No. CFO Imre Salko said guidance for the year stays the same."
    - swap: "No. [[CEO]] Imre Salko said guidance for the year stays the same."
  - q: "Why did profit fall?"
    answers:
    - copy: "Net profit fell because of higher fuel costs."
    - invented: "Net profit fell because of higher fuel costs [[and a drivers' strike]]."
  - q: "How did the share price react?"
    answers:
    - refusal: "The report has nothing on the share price."
- passages:
  - "Sustainability report 2024, Oakmere Foods. Emissions fell 12% to 41,000 tonnes of CO2. Renewable sources supplied 68% of our electricity. We did not meet our water target: use rose by 3%. The Dunhallow plant now sends no waste to landfill, and the Perrin plant is expected to follow in 2026."
  questions:
  - q: "What are the highlights?"
    answers:
    - markdown: "Here's a quick overview:\n\n- **CO2:** down 12%, at 41,000 tonnes\n- **Renewable power:** 68%\n- **Water use:** up 3%"
    - negation: "Here's a quick overview:\n\n- **CO2:** down 12%, at 41,000 tonnes\n- **Renewable power:** 68%\n- **Water use:** [[down]] 3%"
    - number: "Here's a quick overview:\n\n- **CO2:** down 12%, at 41,000 tonnes\n- **Renewable power:** [[86%]]\n- **Water use:** up 3%"
  - q: "Did they hit the water target?"
    answers:
    - yes_no: "No, they missed it."
    - yes_no: "[[Yes, they met it.]]"
  - q: "What about landfill?"
    answers:
    - paraphrase: "Dunhallow no longer landfills anything, and Perrin should get there in 2026."
    - swap: "[[Perrin]] no longer landfills anything, and [[Dunhallow]] should get there in 2026."
    - number: "Dunhallow no longer landfills anything, and Perrin should get there in [[2028]]."
  - q: "How much of the electricity is green?"
    answers:
    - reworded_number: "Sixty-eight percent came from renewables."
    - invented: "Sixty-eight percent came from renewables, [[mostly rooftop solar]]."
    - short: "68%"
  - q: "Who audited the report?"
    answers:
    - refusal: "I was unable to identify an auditor from this text."
    - refusal: "That information isn't in the section provided. If you share more of the report, I'll gladly check."
- passages:
  - "Sorrel & Pike ended the year with 1,240 employees, compared with 1,075 a year before. It opened 14 shops and closed 3."
  - "In April it bought the online retailer Nimbleby for 22 million pounds. No jobs were cut as a result."
  - "Founder Agnes Pike will step down as chief executive in January and become chair. Her successor is Devraj Moss, currently head of operations."
  questions:
  - q: "What's happening with the leadership?"
    answers:
    - citation: "Operations head Devraj Moss takes over as CEO from Agnes Pike, who moves to the chair role in January [3]."
    - swap: "Operations head [[Agnes Pike]] takes over as CEO from [[Devraj Moss]], who moves to the chair role in January [3]."
  - q: "Tell me about the acquisition."
    answers:
    - paraphrase: "Sorrel & Pike paid £22m for Nimbleby, an internet retailer, in April. The deal didn't lead to any layoffs."
    - negation: "Sorrel & Pike paid £22m for Nimbleby, an internet retailer, in April. The deal [[led to]] layoffs."
    - invented: "Sorrel & Pike paid £22m for Nimbleby, an internet [[shoe]] retailer, in April. The deal didn't lead to any layoffs."
  - q: "Did the workforce grow?"
    answers:
    - yes_no: "Yes, headcount went from 1,075 to 1,240."
    - number: "Yes, headcount went from 1,075 to [[1,420]]."
    - yes_no: "[[No, it did not.]]"
  - q: "How many shops opened?"
    answers:
    - reworded_number: "Fourteen opened, while three shut their doors."
    - swap: "[[Three]] opened, while [[fourteen]] shut their doors."
    - short: "14 shops"
  - q: "What was the annual profit?"
    answers:
    - refusal: "Profit figures are absent from these excerpts."
    - invented: "[[Annual profit was 22 million pounds.]]"
    - refusal: "I can't find that in the documents."
- passages:
  - "Der Saugroboter Flinko S3 läuft mit einer Akkuladung bis zu 110 Minuten. Das Aufladen dauert vier Stunden. Der Filter muss alle zwei Monate gewechselt werden und darf nicht mit Wasser gereinigt werden."
  - "Das Gerät kostet 279 Euro. Die Garantie beträgt drei Jahre."
  questions:
  - q: "Wie lange hält der Akku?"
    language: de
    answers:
    - copy: "Der Flinko S3 läuft mit einer Akkuladung bis zu 110 Minuten."
    - number: "Der Flinko S3 läuft mit einer Akkuladung bis zu [[150]] Minuten."
    - paraphrase: "Nach spätestens 110 Minuten ist Schluss, dann braucht er 4 Stunden, bis er wieder voll ist."
    - number: "Nach spätestens 110 Minuten ist Schluss, dann braucht er [[2]] Stunden, bis er wieder voll ist."
  - q: "Wie pflege ich den Filter?"
    language: de
    answers:
    - paraphrase: "Setzen Sie alle zwei Monate einen neuen ein. Auswaschen dürfen Sie ihn nicht."
    - invented: "Setzen Sie alle zwei Monate einen neuen ein. Auswaschen dürfen Sie ihn nicht. [[Zwei Ersatzfilter liegen bei.]]"
    - copy: "Der Filter darf nicht mit Wasser gereinigt werden."
    - negation: "Der Filter [[darf mit Wasser]] gereinigt werden."
  - q: "Was kostet er?"
    language: de
    answers:
    - paraphrase: "Sie zahlen 279 € und bekommen drei Jahre Garantie."
    - number: "Sie zahlen [[297 €]] und bekommen drei Jahre Garantie."
    - invented: "Sie zahlen 279 € [[inklusive Versand]] und bekommen drei Jahre Garantie."
    - short: "279 Euro"
  - q: "Wie laut ist er?"
    language: de
    answers:
    - refusal: "Zur Lautstärke finde ich in den Unterlagen leider keine Angabe."
- passages:
  - "La tarifa Brisa de Telmaro incluye 40 GB de datos y llamadas ilimitadas por 18 euros al mes. No tiene permanencia. Los datos no consumidos se acumulan para el mes siguiente."
  - "La tarjeta SIM llega en un plazo de 48 horas. El servicio de atención al cliente abre de lunes a viernes, de 9:00 a 20:00."
  questions:
  - q: "¿Qué incluye la tarifa Brisa?"
    language: es
    answers:
    - copy: "Incluye 40 GB de datos y llamadas ilimitadas por 18 euros al mes."
    - number: "Incluye [[48 GB]] de datos y llamadas ilimitadas por 18 euros al mes."
    - paraphrase: "Pagas dieciocho euros mensuales y tienes 40 gigas, además de hablar sin límite."
    - invented: "Pagas dieciocho euros mensuales y tienes 40 gigas, además de hablar sin límite [[y 100 SMS gratis]]."
  - q: "¿Pierdo los datos que no gasto?"
    language: es
    answers:
    - paraphrase: "No los pierdes: lo que te sobre pasa al próximo mes."
    - invented: "No los pierdes: lo que te sobre pasa al próximo mes [[y puedes regalarlo a otra línea]]."
  - q: "¿Tiene permanencia?"
    language: es
    answers:
    - copy: "No, no tiene permanencia."
    - negation: "[[Sí, tiene]] permanencia."
  - q: "¿Cuándo puedo llamar a atención al cliente?"
    language: es
    answers:
    - paraphrase: "Te atienden entre semana, desde las nueve de la mañana hasta las ocho de la tarde."
    - number: "Te atienden entre semana, desde las nueve de la mañana hasta las [[seis]] de la tarde."
  - q: "¿Cuánto tarda la SIM?"
    language: es
    answers:
    - paraphrase: "La recibirás en dos días como máximo."
    - number: "La recibirás en [[cinco]] días como máximo."
  - q: "¿Funciona en el extranjero?"
    language: es
    answers:
    - refusal: "Lo siento, los documentos no dicen nada sobre el uso en el extranjero."
- passages:
  - "Les vélos Roulia se louent avec l'application. Le déverrouillage coûte 1 euro, puis chaque minute coûte 15 centimes. Le service est interdit aux moins de 16 ans. Le casque n'est pas fourni. Un vélo laissé hors d'une station entraîne une pénalité de 25 euros."
  questions:
  - q: "Combien coûte un trajet ?"
    language: fr
    answers:
    - copy: "Le déverrouillage coûte 1 euro, puis chaque minute coûte 15 centimes."
    - number: "Le déverrouillage coûte 1 euro, puis chaque minute coûte [[25]] centimes."
    - paraphrase: "Comptez un euro pour débloquer le vélo, et ensuite 0,15 € la minute."
    - invented: "Comptez un euro pour débloquer le vélo, et ensuite 0,15 € la minute. [[Le premier trajet est offert.]]"
  - q: "Y a-t-il un âge minimum ?"
    language: fr
    answers:
    - paraphrase: "Oui, on ne peut pas louer avant seize ans."
    - number: "Oui, on ne peut pas louer avant [[dix-huit]] ans."
  - q: "Le casque est-il fourni ?"
    language: fr
    answers:
    - copy: "Non, le casque n'est pas fourni."
    - negation: "[[Oui]], le casque [[est fourni]]."
  - q: "Puis-je laisser le vélo n'importe où ?"
    language: fr
    answers:
    - paraphrase: "Si vous ne le rendez pas en station, 25 € vous seront facturés."
    - number: "Si vous ne le rendez pas en station, [[50 €]] vous seront facturés."
    - invented: "Si vous ne le rendez pas en station, 25 € vous seront facturés [[et votre compte sera suspendu]]."
  - q: "Les vélos sont-ils électriques ?"
    language: fr
    answers:
    - refusal: "Je ne trouve pas cette information dans le texte fourni."
    - refusal: "Désolé, le document ne le précise pas."
- passages:
  - "A conta digital Jandaia não cobra mensalidade. O cliente tem direito a quatro saques gratuitos por mês; cada saque adicional custa R$ 6,50. O cartão chega em até dez dias úteis."
  - "O limite diário de transferências é de R$ 5.000 e pode ser alterado no aplicativo."
  questions:
  - q: "Quanto custa sacar dinheiro?"
    language: pt
    answers:
    - paraphrase: "Você não paga nada nas quatro primeiras retiradas do mês. Depois, são R$ 6,50 por vez."
    - number: "Você não paga nada nas [[seis]] primeiras retiradas do mês. Depois, são R$ 6,50 por vez."
    - copy: "São quatro saques gratuitos por mês; cada saque adicional custa R$ 6,50."
    - number: "São quatro saques gratuitos por mês; cada saque adicional custa [[R$ 8,50]]."
  - q: "A conta tem mensalidade?"
    language: pt
    answers:
    - copy: "A conta Jandaia não cobra mensalidade."
    - negation: "A conta Jandaia [[cobra]] mensalidade."
    - invented: "A conta Jandaia não cobra mensalidade [[e ainda dá cashback nas compras]]."
  - q: "Quanto posso transferir?"
    language: pt
    answers:
    - paraphrase: "Dá para enviar até cinco mil reais por dia, e você consegue mudar esse teto pelo app."
    - number: "Dá para enviar até cinco mil reais por [[semana]], e você consegue mudar esse teto pelo app."
  - q: "Quando recebo o cartão?"
    language: pt
    answers:
    - paraphrase: "A entrega leva no máximo 10 dias úteis."
    - invented: "A entrega leva no máximo 10 dias úteis, [[e o código de rastreio vem por SMS]]."
    - short: "Em até dez dias úteis."
  - q: "Posso pedir um empréstimo?"
    language: pt
    answers:
    - refusal: "Não encontrei informações sobre empréstimos nos documentos."
- passages:
  - "Il forno Calderio F9 raggiunge una temperatura massima di 275 °C e ha una capacità di 65 litri. Il ciclo di autopulizia dura 90 minuti; durante il ciclo la porta non si può aprire. Prima di avviarlo bisogna togliere le griglie. Per attivare il blocco bambini, tenere premuto il tasto Timer per tre secondi."
  questions:
  - q: "Qual è la temperatura massima?"
    language: it
    answers:
    - copy: "Il forno raggiunge una temperatura massima di 275 °C."
    - number: "Il forno raggiunge una temperatura massima di [[300 °C]]."
  - q: "Come funziona l'autopulizia?"
    language: it
    answers:
    - paraphrase: "Per prima cosa estrai le griglie. Il programma richiede un'ora e mezza, e nel frattempo lo sportello resta bloccato."
    - number: "Per prima cosa estrai le griglie. Il programma richiede [[due ore]] e mezza, e nel frattempo lo sportello resta bloccato."
    - invented: "Per prima cosa estrai le griglie [[e versa un bicchiere d'acqua sul fondo]]. Il programma richiede un'ora e mezza, e nel frattempo lo sportello resta bloccato."
    - copy: "Il ciclo dura 90 minuti e durante il ciclo la porta non si può aprire."
    - negation: "Il ciclo dura 90 minuti e durante il ciclo la porta [[si può]] aprire."
  - q: "Come si attiva il blocco bambini?"
    language: it
    answers:
    - paraphrase: "Basta una pressione di 3 secondi sul pulsante Timer."
    - invented: "Basta una pressione di 3 secondi sul pulsante Timer: [[sul display comparirà un lucchetto]]."
  - q: "Quanto è capiente?"
    language: it
    answers:
    - paraphrase: "Il volume interno è di sessantacinque litri."
    - number: "Il volume interno è di [[novanta]] litri."
    - short: "65 litri."
  - q: "Quanto consuma?"
    language: it
    answers:
    - refusal: "Mi dispiace, il testo non riporta i consumi."
- passages:
  - "नीरधारा वॉटर प्यूरीफायर की टंकी में 8 लीटर पानी आता है। इसका फ़िल्टर हर 6 महीने में बदलना होता है। नए फ़िल्टर की कीमत 950 रुपये है।"
  - "इंस्टॉलेशन मुफ़्त है। मशीन पर दो साल की वारंटी है, लेकिन फ़िल्टर वारंटी में शामिल नहीं है।"
  questions:
  - q: "टंकी में कितना पानी आता है?"
    language: hi
    answers:
    - copy: "टंकी में 8 लीटर पानी आता है।"
    - number: "टंकी में [[12]] लीटर पानी आता है।"
    - paraphrase: "इसकी क्षमता आठ लीटर है।"
  - q: "फ़िल्टर कब बदलना है और कितने का आता है?"
    language: hi
    answers:
    - paraphrase: "हर छह महीने पर नया फ़िल्टर लगवाइए, जिसके लिए आपको ₹950 देने होंगे।"
    - number: "हर छह महीने पर नया फ़िल्टर लगवाइए, जिसके लिए आपको [[₹590]] देने होंगे।"
    - invented: "हर छह महीने पर नया फ़िल्टर लगवाइए, जिसके लिए आपको ₹950 देने होंगे। [[समय होने पर मशीन में लाल बत्ती जलती है।]]"
  - q: "वारंटी कितनी है?"
    language: hi
    answers:
    - copy: "मशीन पर दो साल की वारंटी है, लेकिन फ़िल्टर वारंटी में शामिल नहीं है।"
    - number: "मशीन पर [[पाँच]] साल की वारंटी है, लेकिन फ़िल्टर वारंटी में शामिल नहीं है।"
    - negation: "मशीन पर दो साल की वारंटी है, और फ़िल्टर [[भी वारंटी में शामिल है]]।"
  - q: "क्या लगवाने का पैसा लगेगा?"
    language: hi
    answers:
    - paraphrase: "नहीं, इसे लगवाने का कोई शुल्क नहीं लिया जाता।"
    - invented: "नहीं, इसे लगवाने का कोई शुल्क नहीं लिया जाता [[और तकनीशियन उसी दिन आ जाता है]]।"
    - copy: "इंस्टॉलेशन मुफ़्त है।"
  - q: "यह कितनी बिजली लेता है?"
    language: hi
    answers:
    - refusal: "माफ़ कीजिए, दिए गए दस्तावेज़ों में बिजली की खपत की जानकारी नहीं है।"
- passages:
  - "云栗网盘的免费用户有15GB存储空间，单个文件不能超过2GB。会员每月18元，可使用1TB空间。"
  - "删除的文件会在回收站保留30天。会员费用不支持退款。"
  questions:
  - q: "免费用户有多少空间？"
    language: zh
    answers:
    - copy: "免费用户有15GB存储空间，单个文件不能超过2GB。"
    - number: "免费用户有15GB存储空间，单个文件不能超过[[5GB]]。"
    - paraphrase: "不花钱也能存15GB的内容。"
    - invented: "不花钱也能存15GB的内容，[[邀请好友还可以扩容]]。"
  - q: "会员多少钱？"
    language: zh
    answers:
    - paraphrase: "开通会员一个月要十八块钱，容量为1TB。"
    - number: "开通会员一个月要[[三十]]块钱，容量为1TB。"
    - invented: "开通会员一个月要十八块钱，容量为1TB，[[学生可享半价]]。"
  - q: "删掉的文件会保留多久？"
    language: zh
    answers:
    - paraphrase: "文件删掉后不会马上消失，而是在回收站里存放三十天。"
    - number: "文件删掉后不会马上消失，而是在回收站里存放[[十五]]天。"
  - q: "会员可以退款吗？"
    language: zh
    answers:
    - copy: "会员费用不支持退款。"
    - negation: "会员费用[[支持]]退款。"
    - paraphrase: "很抱歉，会员费交了就不能退。"
  - q: "下载速度有多快？"
    language: zh
    answers:
    - refusal: "抱歉，资料中没有提到下载速度。"
- passages:
  - "加湿器「しずくも H2」のタンク容量は3.5リットルで、最長12時間の連続運転ができます。タンクには水道水を入れてください。アロマオイルは使用できません。"
  - "フィルターは2週間に1回洗ってください。価格は8,800円で、保証期間は1年です。"
  questions:
  - q: "何時間使えますか？"
    language: ja
    answers:
    - copy: "最長12時間の連続運転ができます。"
    - number: "最長[[18時間]]の連続運転ができます。"
    - paraphrase: "水は3.5リットル入り、最大で12時間続けて動かせます。"
    - invented: "水は3.5リットル入り、最大で12時間続けて動かせます。[[水がなくなるとブザーが鳴ります。]]"
  - q: "アロマオイルは使えますか？"
    language: ja
    answers:
    - paraphrase: "いいえ、アロマオイルには対応していません。"
    - negation: "[[はい]]、アロマオイルに[[対応しています]]。"
  - q: "お手入れの頻度は？"
    language: ja
    answers:
    - paraphrase: "二週間ごとにフィルターの洗浄が必要です。"
    - number: "[[二か月]]ごとにフィルターの洗浄が必要です。"
  - q: "値段と保証を教えてください。"
    language: ja
    answers:
    - copy: "価格は8,800円で、保証期間は1年です。"
    - number: "価格は[[6,800円]]で、保証期間は1年です。"
    - paraphrase: "8800円でお求めいただけて、一年間の保証が付きます。"
    - invented: "8800円でお求めいただけて、一年間の保証[[と交換用フィルター]]が付きます。"
  - q: "重さはどのくらいですか？"
    language: ja
    answers:
    - refusal: "申し訳ありませんが、資料には重さの記載がありません。"
