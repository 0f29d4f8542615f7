# References against which long answers are checked, by kind of subject. They were written by a model.
biographies:
  Albert Einstein: >-
    Albert Einstein (14 March 1879 – 18 April 1955) was a German-born theoretical physicist, widely held to be one of the most influential scientists of the 20th century.
    He was born in Ulm, in the Kingdom of Württemberg, Germany, to Hermann and Pauline Einstein, and grew up in Munich. He graduated from the Swiss Federal Polytechnic in Zurich in 1900, and worked at the patent office in Bern.
    He is best known for the theory of relativity, which changed our understanding of space, time and gravity, and for the equation E=mc². He published special relativity in 1905 and general relativity in 1915.
    He won the 1921 Nobel Prize in Physics for explaining the photoelectric effect. He moved to the United States in 1933, and died in Princeton, New Jersey.
  Abraham Lincoln: >-
    Abraham Lincoln (12 February 1809 – 15 April 1865) was an American lawyer and politician, and the 16th President of the United States from 1861 to 1865. He was born in a log cabin in Hardin County, Kentucky, to Thomas and Nancy Lincoln, and grew up poor in Indiana.
    He was largely self-taught, and practised law in Springfield, Illinois. He married Mary Todd in 1842, and entered the House of Representatives in 1847. A Republican, he was elected president in 1860.
    He led the country through the Civil War, preserved the Union, and issued the Emancipation Proclamation and gave the Gettysburg Address in 1863. John Wilkes Booth shot him at Ford's Theatre on 14 April 1865. He is regarded as one of the greatest presidents.
  William Shakespeare: >-
    William Shakespeare (April 1564 – 23 April 1616) was an English playwright, poet and actor, widely regarded as the greatest writer in the English language. He was born in Stratford-upon-Avon, England, to John Shakespeare, a glover, and Mary Arden.
    He married Anne Hathaway in 1582, and had three children. He worked in London with the Lord Chamberlain's Men, at the Globe Theatre. He wrote about 38 plays and 154 sonnets.
    His plays include Hamlet, Macbeth, Othello, King Lear, Romeo and Juliet and A Midsummer Night's Dream. They explore love, power and human nature, and are still performed around the world. He died in Stratford at 52.
  Isaac Newton: >-
    Sir Isaac Newton (4 January 1643, or 25 December 1642 in the old calendar – 31 March 1727) was an English mathematician, physicist and astronomer, and one of the most influential scientists in history. He was born in Woolsthorpe, Lincolnshire, England, after his father, a farmer, had died.
    He entered Trinity College, Cambridge, in 1661, and became Lucasian Professor in 1669. His Principia Mathematica of 1687 stated the three laws of motion and universal gravitation, the foundation of classical mechanics.
    He developed calculus, showed that white light is made of colours, and built a reflecting telescope. He was President of the Royal Society from 1703, was knighted in 1705, and died in London.
  Charles Darwin: >-
    Charles Darwin (12 February 1809 – 19 April 1882) was an English naturalist, geologist and biologist, best known for the theory of evolution by natural selection. He was born in Shrewsbury, England, the son of Robert Darwin, a wealthy doctor, and Susannah Wedgwood.
    He studied medicine at Edinburgh, and then theology at Cambridge. From 1831 to 1836 he sailed on HMS Beagle, which visited South America and the Galápagos Islands. He married Emma Wedgwood in 1839.
    He published On the Origin of Species in 1859 and The Descent of Man in 1871. His work transformed biology. He died at Down House in Kent.
  Leonardo da Vinci: >-
    Leonardo da Vinci (15 April 1452 – 2 May 1519) was an Italian polymath of the Renaissance, a painter, sculptor, engineer, inventor and scientist. He was born in Vinci, near Florence, Italy, the illegitimate son of a notary, Ser Piero, and Caterina.
    He was apprenticed to Andrea del Verrocchio in Florence, and worked for Ludovico Sforza in Milan from 1482. He painted the Mona Lisa and The Last Supper, and drew the Vitruvian Man.
    His notebooks hold studies of anatomy and designs for flying machines. He is regarded as one of the greatest artists of all time. He died in Amboise, France.
  Nelson Mandela: >-
    Nelson Mandela (18 July 1918 – 5 December 2013) was a South African anti-apartheid activist and politician, and the country's first black president, from 1994 to 1999. He was born in Mvezo, in the Eastern Cape, into the Thembu royal family.
    He studied law at Fort Hare and Witwatersrand, and joined the African National Congress in 1944. He was arrested in 1962, sentenced to life in 1964, and spent 27 years in prison, 18 of them on Robben Island.
    He was released in 1990, and shared the 1993 Nobel Peace Prize with F. W. de Klerk. He is a symbol of freedom and reconciliation. He died in Johannesburg.
  Mahatma Gandhi: >-
    Mahatma Gandhi, or Mohandas Karamchand Gandhi (2 October 1869 – 30 January 1948), was an Indian lawyer who led India's movement for independence from British rule by nonviolent civil disobedience. He was born in Porbandar, Gujarat, India.
    He married Kasturba in 1883, studied law in London, and worked in South Africa from 1893 to 1914. He returned to India in 1915, and led the Indian National Congress, the Salt March of 1930 and the Quit India movement of 1942.
    India became independent in 1947. Nathuram Godse shot him in New Delhi. He inspired civil rights movements around the world.
  Ludwig van Beethoven: >-
    Ludwig van Beethoven (December 1770 – 26 March 1827) was a German composer and pianist, one of the greatest in Western music, who bridged the Classical and Romantic eras. He was born in Bonn, Germany, and was first taught by his father Johann, a singer.
    He moved to Vienna in 1792, and studied with Joseph Haydn. He began to lose his hearing in his late twenties, and went on composing when deaf.
    He wrote nine symphonies, five piano concertos, 32 piano sonatas, the Moonlight Sonata among them, and one opera, Fidelio. He never married, and died in Vienna.
  Wolfgang Amadeus Mozart: >-
    Wolfgang Amadeus Mozart (27 January 1756 – 5 December 1791) was a prolific and influential Austrian composer of the Classical period. He was born in Salzburg to Leopold Mozart, a musician who taught him, and Anna Maria.
    A child prodigy, he composed from the age of five, and toured Europe with his sister. He moved to Vienna in 1781, and married Constanze Weber in 1782.
    He wrote more than 600 works, with 41 symphonies and the operas The Marriage of Figaro, Don Giovanni and The Magic Flute. He died in Vienna at 35, and left his Requiem unfinished.
  Napoleon Bonaparte: >-
    Napoleon Bonaparte (15 August 1769 – 5 May 1821) was a French military and political leader who rose to power during the French Revolution. He was born in Ajaccio, Corsica, to Carlo and Letizia Buonaparte, of the minor nobility, and trained at military schools in Brienne and Paris.
    He seized power in a coup in 1799, and was Emperor of the French from 1804 to 1814. He introduced the Napoleonic Code, won at Austerlitz in 1805, conquered much of Europe, and invaded Russia in 1812.
    He was exiled to Elba, defeated at Waterloo in 1815, and died on Saint Helena.
  Jane Austen: >-
    Jane Austen (16 December 1775 – 18 July 1817) was an English novelist, known for her wit, irony and social commentary on the landed gentry. She was born in Steventon, Hampshire, England, the seventh of eight children of George Austen, a clergyman, and Cassandra Leigh.
    She published Sense and Sensibility in 1811, Pride and Prejudice in 1813, Mansfield Park in 1814 and Emma in 1815. Northanger Abbey and Persuasion appeared after her death.
    Her novels explore love, marriage and class. She never married, and died in Winchester at 41.
  Vincent van Gogh: >-
    Vincent van Gogh (30 March 1853 – 29 July 1890) was a Dutch Post-Impressionist painter, known for bold colours and expressive brushwork. He was born in Zundert, in the Netherlands, the son of a Protestant minister.
    He worked as an art dealer and a missionary, and began to paint at about 27, supported by his brother Theo. He moved to Paris in 1886, and to Arles in 1888, where he cut off part of his ear.
    His works include The Starry Night, Sunflowers and The Potato Eaters. He struggled with mental illness and poverty, sold few paintings, and shot himself in Auvers-sur-Oise at 37.
  Martin Luther King Jr.: >-
    Martin Luther King Jr. (15 January 1929 – 4 April 1968) was an American Baptist minister and a leader of the civil rights movement, who fought segregation by nonviolent protest. He was born in Atlanta, Georgia.
    He graduated from Morehouse College in 1948, took a doctorate at Boston University in 1955, and married Coretta Scott in 1953. He led the Montgomery bus boycott of 1955 and the Southern Christian Leadership Conference.
    He gave his "I Have a Dream" speech at the March on Washington in 1963, and won the Nobel Peace Prize in 1964. He was assassinated in Memphis, Tennessee.
  Winston Churchill: >-
    Sir Winston Churchill (30 November 1874 – 24 January 1965) was a British statesman, soldier and writer, and Prime Minister of the United Kingdom from 1940 to 1945 and from 1951 to 1955. He was born at Blenheim Palace, Oxfordshire, to Lord Randolph Churchill and Jennie Jerome.
    He went to Harrow and Sandhurst, entered Parliament in 1900, and married Clementine Hozier in 1908. He led Britain in the Second World War, and is known for his speeches.
    He won the Nobel Prize in Literature in 1953, and died in London.
  Barack Obama: >-
    Barack Obama (born 4 August 1961) is an American politician who was the 44th President of the United States from 2009 to 2017, and the first African American president. He was born in Honolulu, Hawaii, to a Kenyan father and Ann Dunham of Kansas.
    He graduated from Columbia University in 1983 and Harvard Law School in 1991, was a community organiser in Chicago, and married Michelle Robinson in 1992. A Democrat, he was in the Illinois Senate from 1997 and the US Senate from 2005.
    He won the Nobel Peace Prize in 2009, signed the Affordable Care Act in 2010, and was re-elected in 2012.
  Nikola Tesla: >-
    Nikola Tesla (10 July 1856 – 7 January 1943) was a Serbian-American inventor and electrical engineer, best known for the alternating current (AC) system of electricity. He was born in Smiljan, in the Austrian Empire and now in Croatia, the son of an Orthodox priest.
    He studied in Graz without taking a degree, and moved to the United States in 1884, where he briefly worked for Thomas Edison. He invented the induction motor and the Tesla coil, and experimented with radio and wireless power.
    He never married, and died poor in New York City.
  Alan Turing: >-
    Alan Turing (23 June 1912 – 7 June 1954) was an English mathematician, logician and computer scientist, regarded as a father of computer science and artificial intelligence. He was born in London.
    He studied mathematics at King's College, Cambridge, described the Turing machine in 1936, and took a doctorate at Princeton in 1938. In the Second World War he helped to break the German Enigma code at Bletchley Park.
    He proposed the Turing test in 1950. He was convicted of homosexual acts in 1952, died of cyanide poisoning, and was pardoned in 2013.
  Frida Kahlo: >-
    Frida Kahlo (6 July 1907 – 13 July 1954) was a Mexican painter, known for self-portraits that explore identity, pain and Mexican culture. She was born in Coyoacán, Mexico City, to a German father, Guillermo, and a Mexican mother, Matilde.
    She had polio at six, and began to paint after a bus accident in 1925, at 18. She married the muralist Diego Rivera in 1929.
    Her works include The Two Fridas and The Broken Column. She is an icon of feminism. She died at 47, in the Casa Azul.
  Galileo Galilei: >-
    Galileo Galilei (15 February 1564 – 8 January 1642) was an Italian astronomer, physicist and mathematician, often called the father of modern science. He was born in Pisa, the son of the musician Vincenzo Galilei.
    He began medicine at the University of Pisa, and taught mathematics there and at Padua. He improved the telescope in 1609, and discovered the four largest moons of Jupiter and the phases of Venus.
    He defended the Copernican view that the Earth orbits the Sun, was tried by the Inquisition in 1633, and died under house arrest near Florence.
  Ada Lovelace: >-
    Ada Lovelace (10 December 1815 – 27 November 1852) was an English mathematician and writer, often called the first computer programmer. She was born in London, the daughter of the poet Lord Byron and Anne Isabella Milbanke, who had her tutored in mathematics.
    She met Charles Babbage in 1833, and married William King in 1835. Her notes of 1843 on Babbage's Analytical Engine contain an algorithm for Bernoulli numbers, and saw that computers could do more than calculate. She died of cancer at 36.
  Charles Dickens: >-
    Charles Dickens (7 February 1812 – 9 June 1870) was an English novelist and social critic of the Victorian era. He was born in Portsmouth, the second of eight children of John Dickens, a naval clerk.
    At twelve he worked in a blacking factory, while his father was in a debtors' prison. He married Catherine Hogarth in 1836, the year of his first novel, The Pickwick Papers.
    He wrote Oliver Twist, A Christmas Carol, David Copperfield, A Tale of Two Cities and Great Expectations, which portray poverty and injustice with vivid characters. He died in Kent.
  Ernest Hemingway: >-
    Ernest Hemingway (21 July 1899 – 2 July 1961) was an American novelist, short-story writer and journalist, known for his spare style. He was born in Oak Park, Illinois, to a doctor and a musician.
    He reported for the Kansas City Star, drove an ambulance in Italy in the First World War, and lived in Paris in the 1920s. He wrote The Sun Also Rises (1926), A Farewell to Arms (1929), For Whom the Bell Tolls (1940) and The Old Man and the Sea (1952).
    He won the Pulitzer Prize in 1953 and the Nobel Prize in Literature in 1954. He married four times, and shot himself in Ketchum, Idaho.
  Florence Nightingale: >-
    Florence Nightingale (12 May 1820 – 13 August 1910) was an English nurse, statistician and social reformer, and the founder of modern nursing. She was born in Florence, Italy, to a wealthy British family, and trained at Kaiserswerth in Germany.
    In 1854 she led nurses to Scutari in the Crimean War, where she improved sanitation and became known as the Lady with the Lamp. She founded a nursing school at St Thomas' Hospital in London in 1860, and received the Order of Merit in 1907.
  Amelia Earhart: >-
    Amelia Earhart (born 24 July 1897) was an American aviation pioneer and author. She was born in Atchison, Kansas, and took her first flying lesson in 1921.
    She crossed the Atlantic as a passenger in 1928, married George Putnam in 1931, and in 1932 became the first woman to fly solo across the Atlantic Ocean. She disappeared over the Pacific on 2 July 1937 with Fred Noonan, while trying to fly around the world.
  Steve Jobs: >-
    Steve Jobs (24 February 1955 – 5 October 2011) was an American entrepreneur, and the co-founder and chief executive of Apple. He was born in San Francisco, California, and adopted by Paul and Clara Jobs.
    He dropped out of Reed College, and founded Apple with Steve Wozniak in 1976. Apple launched the Macintosh in 1984. He left in 1985, founded NeXT, bought Pixar, and returned in 1997.
    He introduced the iPod in 2001, the iPhone in 2007 and the iPad in 2010. He died of pancreatic cancer at 56.
  Louis Pasteur: >-
    Louis Pasteur (27 December 1822 – 28 September 1895) was a French chemist and microbiologist. He was born in Dole, France, the son of a tanner, and studied at the École Normale Supérieure in Paris.
    He established the germ theory of disease, disproved spontaneous generation and invented pasteurisation. He made vaccines against anthrax and, in 1885, rabies. He founded the Pasteur Institute in 1887.
  Virginia Woolf: >-
    Virginia Woolf (25 January 1882 – 28 March 1941) was an English modernist writer, and a pioneer of the stream of consciousness. She was born in London to Leslie and Julia Stephen, and was educated mostly at home.
    She belonged to the Bloomsbury Group, married Leonard Woolf in 1912, and founded the Hogarth Press with him. Her first novel was The Voyage Out (1915). She wrote Mrs Dalloway (1925), To the Lighthouse (1927), Orlando (1928) and the feminist essay A Room of One's Own (1929).
    She struggled with mental illness, and drowned herself in the River Ouse.
  Rosalind Franklin: >-
    Rosalind Franklin (25 July 1920 – 16 April 1958) was a British chemist and X-ray crystallographer. She was born in London to a Jewish family, studied at Newnham College, Cambridge, and took her doctorate in 1945.
    At King's College London from 1951, her X-ray images, Photo 51 among them, were crucial to the discovery of DNA's double helix by Watson and Crick in 1953. She later studied viruses at Birkbeck. She died of ovarian cancer at 37, and won no Nobel Prize.
  Emmy Noether: >-
    Emmy Noether (23 March 1882 – 14 April 1935) was a German mathematician who made fundamental contributions to abstract algebra and theoretical physics. She was born in Erlangen, Bavaria, the daughter of the mathematician Max Noether, and took her doctorate there in 1907.
    She worked at Göttingen from 1915. Noether's theorem of 1918 links symmetries to conservation laws. The Nazis dismissed her in 1933 as a Jew, and she moved to Bryn Mawr College in Pennsylvania, where she died.
  Chinua Achebe: >-
    Chinua Achebe (16 November 1930 – 21 March 2013) was a Nigerian novelist, poet and critic, a central figure of modern African literature. He was born in Ogidi to an Igbo family, and studied at University College, Ibadan.
    His first novel, Things Fall Apart (1958), shows the impact of colonialism on Igbo society. He also wrote No Longer at Ease, Arrow of God and Anthills of the Savannah. He won the Man Booker International Prize in 2007, taught at Bard and Brown, and died in Boston.
  Srinivasa Ramanujan: >-
    Srinivasa Ramanujan (22 December 1887 – 26 April 1920) was a largely self-taught Indian mathematician, who contributed to number theory, infinite series and continued fractions. He was born in Erode, Tamil Nadu, to a poor Brahmin family, and was a clerk in Madras.
    He wrote to G. H. Hardy in 1913, went to Cambridge in 1914, and became a Fellow of the Royal Society in 1918. He returned to India in 1919, and died in Kumbakonam at 32.
  Jean Sibelius: >-
    Jean Sibelius (8 December 1865 – 20 September 1957) was a Finnish composer of the late Romantic period, and a symbol of Finland's national identity. He was born in Hämeenlinna, the son of a doctor, and studied in Helsinki, Berlin and Vienna.
    He married Aino Järnefelt in 1892. He wrote seven symphonies, a violin concerto, Finlandia (1899) and works on the Kalevala. He composed little after 1926, and died in Järvenpää.
  Lise Meitner: >-
    Lise Meitner (7 November 1878 – 27 October 1968) was an Austrian-Swedish physicist who helped to discover nuclear fission. She was born in Vienna to a Jewish family, and took her doctorate there in 1906.
    She worked with Otto Hahn in Berlin for thirty years, and found protactinium with him. She fled to Sweden in 1938, and explained fission with her nephew Otto Frisch in 1939. Hahn alone received the Nobel Prize. She died in Cambridge, England, and meitnerium is named after her.
  Muriel Spark: >-
    Muriel Spark (1 February 1918 – 13 April 2006) was a Scottish novelist, poet and essayist. She was born Muriel Camberg in Edinburgh, married Sidney Spark in 1937 in Southern Rhodesia, and became a Roman Catholic in 1954.
    Her first novel was The Comforters (1957). She is best known for The Prime of Miss Jean Brodie (1961), and also wrote Memento Mori and The Girls of Slender Means. She was made a dame in 1993, and died in Florence, Italy.
  Wangari Maathai: >-
    Wangari Maathai (1 April 1940 – 25 September 2011) was a Kenyan environmental and political activist. She was born near Nyeri, studied biology in Kansas and Pittsburgh, and took a doctorate at the University of Nairobi in 1971.
    She founded the Green Belt Movement in 1977, which planted millions of trees and supported women. She entered parliament in 2002, and in 2004 became the first African woman to win the Nobel Peace Prize.
  Tycho Brahe: >-
    Tycho Brahe (14 December 1546 – 24 October 1601) was a Danish astronomer and nobleman, known for accurate observations made without a telescope. He was born at Knutstorp in Scania, studied in Copenhagen and Leipzig, and lost part of his nose in a duel in 1566.
    He observed a supernova in 1572, and built the Uraniborg observatory on the island of Hven. He moved to Prague in 1599, where Johannes Kepler was his assistant, and died there.
  Yasujirō Ozu: >-
    Yasujirō Ozu (12 December 1903 – 12 December 1963) was a Japanese film director and screenwriter. He was born in Tokyo, joined the Shochiku studio in 1923, and directed his first film in 1927.
    His films show family life and marriage, with a low and still camera. They include Late Spring (1949), Tokyo Story (1953) and An Autumn Afternoon (1962). He never married, and died of cancer on his sixtieth birthday.
landmarks:
  the Eiffel Tower: >-
    The Eiffel Tower is a famous wrought-iron lattice tower on the Champ de Mars in Paris, France. Gustave Eiffel's company built it from 1887 to 1889, as the entrance to the 1889 World's Fair, and it was meant to be temporary.
    It is 330 metres (1,083 feet) tall, formerly 324 metres (1,063 feet), and was the world's tallest structure until 1930. It has three levels for visitors, with restaurants and views of the city. It is a symbol of Paris, and about seven million people visit it each year.
  the Great Wall of China: >-
    The Great Wall of China is a series of fortifications across northern China, built over centuries to protect it against nomadic invaders. Walls were begun in the 7th century BC, and joined under the first emperor, Qin Shi Huang, from 221 BC.
    Most of what stands was built by the Ming dynasty (1368–1644), of brick, stone and earth, with watchtowers. In all it is over 21,000 kilometres (13,000 miles) long. It became a UNESCO World Heritage Site in 1987, and draws millions of tourists. It cannot be seen from space with the naked eye.
  the Taj Mahal: >-
    The Taj Mahal is a white marble mausoleum on the Yamuna river in Agra, Uttar Pradesh, India. The Mughal emperor Shah Jahan built it in memory of his wife Mumtaz Mahal, who died in 1631.
    It was built from 1632 to 1653 by about 20,000 workers, and blends Persian, Islamic and Indian styles. It is 73 metres tall, with a dome, four minarets, gardens and inlaid stones. It is a symbol of love, and has been a UNESCO World Heritage Site since 1983.
  Mount Everest: >-
    Mount Everest is the highest mountain on Earth, at 8,848 or 8,849 metres (29,029 to 29,032 feet) above sea level. It is in the Himalayas, on the border between Nepal and Tibet, China. It is called Sagarmatha and Chomolungma, and was named after the surveyor George Everest.
    Edmund Hillary and Tenzing Norgay first climbed it on 29 May 1953. Climbers come from all over the world, and face extreme cold, avalanches and thin air.
  the Statue of Liberty: >-
    The Statue of Liberty is a copper statue on Liberty Island in New York Harbor, and a symbol of freedom and democracy. It was a gift from the people of France to the United States, and was dedicated on 28 October 1886.
    Frédéric Auguste Bartholdi designed it, and Gustave Eiffel built its iron frame. It shows the Roman goddess Libertas, with a torch in her right hand, a tablet dated 4 July 1776 in her left, and a crown of seven rays. It is 151 feet (46 metres) tall, or 305 feet (93 metres) with its pedestal.
  the Colosseum: >-
    The Colosseum, or Flavian Amphitheatre, is an ancient oval amphitheatre in the centre of Rome, Italy, and the largest ever built. The emperor Vespasian began it in about AD 72, and Titus finished it in AD 80. It is made of travertine, concrete and brick.
    It held about 50,000 spectators, for gladiator fights, animal hunts and executions. Earthquakes and stone robbers have damaged it. It is a symbol of the Roman Empire and a major tourist attraction.
  Machu Picchu: >-
    Machu Picchu is a 15th-century Inca citadel in the Andes of Peru, in the Cusco region, 2,430 metres (7,970 feet) above sea level. It was built in about 1450 for the emperor Pachacuti, and abandoned at the time of the Spanish conquest.
    It has temples, terraces and stone walls without mortar. Hiram Bingham made it widely known in 1911. It became a UNESCO World Heritage Site in 1983, and tourists reach it by train or by the Inca Trail.
  the Amazon River: >-
    The Amazon River in South America is the world's largest river by volume, and the second longest after the Nile, at about 6,400 kilometres (4,000 miles). It rises in the Andes of Peru, and flows east through Colombia and Brazil into the Atlantic Ocean.
    Its basin covers about 7 million square kilometres, and holds the largest rainforest, with a great diversity of plants and animals and many indigenous peoples. Deforestation threatens it.
  Tokyo: >-
    Tokyo is the capital and largest city of Japan, on Tokyo Bay on the east coast of the island of Honshu. It has about 14 million people, and its metropolitan area about 37 million. It was called Edo until it became the capital in 1868.
    It is a global centre of finance, technology and culture, which blends the modern and the traditional. Its sights include the Imperial Palace, Tokyo Tower, the Skytree, Shibuya Crossing and Senso-ji temple. It held the Olympics in 1964 and 2021.
  Iceland: >-
    Iceland is a Nordic island country in the North Atlantic Ocean, between Greenland and Norway. Its capital and largest city is Reykjavík. It has under 400,000 people on 103,000 square kilometres, who speak Icelandic.
    It is known for volcanoes, glaciers, geysers, waterfalls, hot springs and the northern lights. Norse settlers came in 874, and it became a republic, independent of Denmark, in 1944. It lives from fishing and tourism, uses geothermal energy, and is not in the European Union.
  Australia: >-
    Australia is a country and continent in the Southern Hemisphere, between the Indian and Pacific Oceans, and the sixth largest country by area. Its capital is Canberra, and its largest cities are Sydney and Melbourne. It has six states and about 26 million people, who mostly speak English.
    Aboriginal people have lived there for at least 50,000 years. The British settled it in 1788, and it federated in 1901. It is known for the Great Barrier Reef, the Outback, the Sydney Opera House, kangaroos and koalas.
  Lake Baikal: >-
    Lake Baikal, in southern Siberia, Russia, is the world's deepest lake, at 1,642 metres (5,387 feet), and its oldest, at about 25 million years. It is the largest freshwater lake by volume, with about a fifth of the unfrozen fresh surface water.
    It is 636 kilometres long, covers 31,500 square kilometres, and drains by the Angara. Many of its species, such as the Baikal seal, live nowhere else. It became a UNESCO World Heritage Site in 1996.
  Angkor Wat: >-
    Angkor Wat is a temple complex near Siem Reap in Cambodia, and the largest religious monument in the world. King Suryavarman II of the Khmer Empire built it in the early 12th century for the Hindu god Vishnu, and it later became Buddhist.
    It is made of sandstone, with five towers, a moat and intricate carvings. It appears on Cambodia's flag, and became a UNESCO World Heritage Site in 1992.
  Timbuktu: >-
    Timbuktu is an ancient city in Mali, West Africa, on the southern edge of the Sahara, near the Niger River. Tuareg nomads founded it in about 1100. It grew rich on the trade in salt and gold under the Mali and Songhai empires.
    It was a centre of Islamic learning, with the Sankore and Djinguereber mosques and many manuscripts. Morocco conquered it in 1591. It became a UNESCO World Heritage Site in 1988.
  the Alhambra: >-
    The Alhambra is a palace and fortress on a hill in Granada, Andalusia, Spain. The Muslim Nasrid dynasty began it in 1238, and built most of it in the 13th and 14th centuries. It fell to Ferdinand and Isabella in 1492.
    It is a masterpiece of Islamic architecture, known for stucco, tiles, fountains, the Court of the Lions and the Generalife gardens. It became a UNESCO World Heritage Site in 1984.
  Tallinn: >-
    Tallinn is the capital and largest city of Estonia. It lies on the country's northern coast, on the Gulf of Finland in the Baltic Sea, 80 kilometres south of Helsinki, and has about 450,000 people.
    The Danes took it in 1219, and as Reval it was a port of the Hanseatic League. Its medieval Old Town, with Toompea hill, became a UNESCO World Heritage Site in 1997. It is a centre of technology.
works:
  the novel Pride and Prejudice: >-
    Pride and Prejudice is a classic novel by Jane Austen, published in 1813 and set in rural England in the early 19th century. It follows Elizabeth Bennet, the second of five sisters, whose mother wants them married.
    Elizabeth first dislikes the wealthy and proud Mr Darcy, and refuses him and Mr Collins. Her sister Jane loves Mr Bingley, and Lydia elopes with Wickham. Elizabeth and Darcy overcome their pride and prejudice, and marry. The novel explores love, class and marriage.
  the novel Nineteen Eighty-Four: >-
    Nineteen Eighty-Four is a dystopian novel by George Orwell, published in 1949. It is set in London, in the totalitarian state of Oceania, which the Party and Big Brother rule by surveillance and propaganda.
    Winston Smith rewrites history at the Ministry of Truth, rebels in secret, and has an affair with Julia. O'Brien betrays and tortures him, and he ends by loving Big Brother. The novel warns against totalitarianism, and gave us Newspeak and the Thought Police.
  the play Hamlet: >-
    Hamlet is a tragedy by William Shakespeare, written between 1599 and 1601, and one of his most famous plays. It is set at Elsinore in Denmark. The ghost of Prince Hamlet's father tells him that his uncle Claudius murdered him, and Claudius has married Hamlet's mother Gertrude.
    Hamlet feigns madness, seeks revenge and kills Polonius, whose daughter Ophelia drowns. He dies after a duel with Laertes. The play explores revenge, madness and mortality, and has the speech "To be, or not to be".
  the novel The Great Gatsby: >-
    The Great Gatsby is a novel by F. Scott Fitzgerald, published in 1925, and a classic of American literature. It is set on Long Island, New York, in the summer of 1922, in the Jazz Age.
    Nick Carraway narrates the story of his neighbour Jay Gatsby, a mysterious millionaire who gives lavish parties to win back Daisy, the wife of Tom Buchanan. George Wilson shoots Gatsby. The novel explores wealth, class, love and the American Dream.
  the novel Moby-Dick: >-
    Moby-Dick is a novel by Herman Melville, published in 1851, and a classic of American literature. The sailor Ishmael tells how Captain Ahab of the whaling ship Pequod, from Nantucket, seeks revenge on the white sperm whale that bit off his leg.
    The crew includes Starbuck and Queequeg. The whale sinks the ship, and only Ishmael survives. The novel explores obsession, fate and nature.
  the novel Frankenstein: >-
    Frankenstein is a Gothic novel by Mary Shelley, published in 1818, and often called the first science fiction. Victor Frankenstein, a young scientist from Geneva, creates a living creature from dead matter, and abandons it in horror.
    The lonely creature kills his brother William, his friend Clerval and his bride Elizabeth. Victor pursues it to the Arctic, and dies. The novel explores ambition, responsibility and isolation.
  the Mona Lisa: >-
    The Mona Lisa is a portrait by the Italian Renaissance artist Leonardo da Vinci, begun in about 1503, and the most famous painting in the world. It is thought to show Lisa Gherardini, the wife of the Florentine merchant Francesco del Giocondo.
    It is in oil on poplar, measures 77 by 53 centimetres, and is known for its enigmatic smile and sfumato. It hangs in the Louvre in Paris, from which it was stolen in 1911.
  the film The Godfather: >-
    The Godfather is an American crime film of 1972, directed by Francis Ford Coppola from Mario Puzo's novel of 1969. Marlon Brando plays Vito Corleone, the head of an Italian-American mafia family in New York, and Al Pacino his youngest son Michael, who becomes its ruthless boss.
    It is set from 1945 to 1955, and explores family, loyalty and power. It won three Academy Awards, with Best Picture, had two sequels, and is regarded as one of the greatest films.
  the film Casablanca: >-
    Casablanca is an American romantic drama film of 1942, directed by Michael Curtiz. It is set in Morocco in the Second World War. Humphrey Bogart plays Rick Blaine, an American who owns a nightclub, and Ingrid Bergman his former lover Ilsa Lund.
    Rick helps her to escape the Nazis with her husband Victor Laszlo, a resistance leader played by Paul Henreid. It won three Academy Awards, with Best Picture.
  the novel The Hobbit: >-
    The Hobbit is a fantasy novel for children by J. R. R. Tolkien, published in 1937 and set in Middle-earth. The hobbit Bilbo Baggins leaves the Shire with the wizard Gandalf and thirteen dwarves, led by Thorin Oakenshield, to win back the Lonely Mountain and its treasure from the dragon Smaug.
    He meets trolls, goblins, elves and Gollum, and finds a magic ring. Bard kills the dragon. Its sequel is The Lord of the Rings.
  the novel Middlemarch: >-
    Middlemarch is a novel by George Eliot, the pen name of Mary Ann Evans, published in 1871 and 1872. It is set in a fictional town of the English Midlands from 1829 to 1832.
    The idealistic Dorothea Brooke marries the old scholar Edward Casaubon, and later Will Ladislaw. The doctor Tertius Lydgate marries Rosamond Vincy, and falls into debt. The novel explores marriage, idealism and reform.
  the opera Carmen: >-
    Carmen is an opera in four acts by the French composer Georges Bizet, first performed in Paris in 1875, and based on a novella by Prosper Mérimée. It is set in Seville, Spain.
    The soldier Don José falls in love with Carmen, a Romani woman who works in a cigarette factory. She leaves him for the bullfighter Escamillo, and he stabs her. It has the Habanera and the Toreador Song.
  the novel The Master and Margarita: >-
    The Master and Margarita is a satirical novel by the Russian writer Mikhail Bulgakov, written from 1928 to 1940 and first published in 1966 and 1967. The devil, as Professor Woland, visits Soviet Moscow in the 1930s with the cat Behemoth.
    The Master has written a novel on Pontius Pilate, and is in an asylum. His lover Margarita becomes a witch to save him. The novel explores good and evil, love and censorship.
  the album Abbey Road: >-
    Abbey Road is the eleventh studio album by the Beatles, released on 26 September 1969, and the last that they recorded. George Martin produced it at EMI Studios in London.
    Its songs include Come Together, and George Harrison's Something and Here Comes the Sun. Its second side has a medley. The cover shows the four on a zebra crossing.
events:
  the French Revolution: >-
    The French Revolution was a period of radical political and social change in France from 1789 to 1799. It was caused by debt, hunger, inequality and the ideas of the Enlightenment. The Bastille was stormed on 14 July 1789, and the National Assembly adopted the Declaration of the Rights of Man.
    The monarchy was abolished in 1792, and King Louis XVI and Marie Antoinette were executed in 1793. Robespierre led the Reign of Terror until 1794. It ended when Napoleon took power, and spread liberty, equality and fraternity.
  the First World War: >-
    The First World War, or Great War, was a global conflict from 28 July 1914 to 11 November 1918. It began after Archduke Franz Ferdinand of Austria was assassinated in Sarajevo on 28 June 1914. Its causes included nationalism, militarism and alliances.
    The Allies, with Britain, France, Russia and from 1917 the United States, defeated the Central Powers of Germany, Austria-Hungary and the Ottoman Empire. It saw trench warfare, tanks and poison gas, and killed over 15 million people. The Treaty of Versailles followed in 1919.
  the Apollo 11 mission: >-
    Apollo 11 was the NASA mission that first landed people on the Moon. It was launched from Kennedy Space Center in Florida on 16 July 1969, on a Saturn V. Neil Armstrong and Buzz Aldrin landed the Eagle in the Sea of Tranquility on 20 July, while Michael Collins stayed in orbit.
    Armstrong was the first to walk on the Moon, and said "That's one small step for man, one giant leap for mankind". They spent about two and a half hours outside, collected samples, and returned to Earth on 24 July.
  the sinking of the Titanic: >-
    The Titanic was a British passenger liner of the White Star Line, the largest ship of its time, and was thought unsinkable. It left Southampton for New York on its maiden voyage on 10 April 1912, under Captain Edward Smith.
    It struck an iceberg in the North Atlantic at 11:40 pm on 14 April, and sank at 2:20 am on 15 April. About 1,500 of its 2,224 people died, since it had only 20 lifeboats. The Carpathia rescued about 705. Safety rules were changed, and the wreck was found in 1985.
  the American Civil War: >-
    The American Civil War was fought in the United States from 1861 to 1865, between the Union in the North and the Confederacy of eleven Southern states, mainly over slavery. They seceded after Abraham Lincoln's election in 1860.
    It began at Fort Sumter on 12 April 1861. Gettysburg in 1863 was a turning point. Robert E. Lee surrendered to Ulysses S. Grant at Appomattox on 9 April 1865. Over 600,000 soldiers died, and slavery was abolished.
  the fall of the Berlin Wall: >-
    The Berlin Wall fell on 9 November 1989, when East Germany opened its border after mass protests and a mistaken announcement by Günter Schabowski. East Germany had built it on 13 August 1961, to stop people from fleeing to the West.
    It divided East and West Berlin for 28 years, and was a symbol of the Cold War. Its fall led to German reunification on 3 October 1990, and marked the end of communism in Eastern Europe.
  the Black Death: >-
    The Black Death was a pandemic of bubonic plague that struck Europe from 1346 to 1353, one of the deadliest in history. The bacterium Yersinia pestis caused it, and fleas on rats spread it. It came from Central Asia along trade routes, and reached Sicily in 1347.
    It killed 25 to 50 million Europeans, or 30% to 60% of them. It caused fever and swollen lymph nodes. It brought labour shortages, and deep social and economic change.
  the Battle of Hastings: >-
    The Battle of Hastings was fought on 14 October 1066, near Hastings in Sussex, England. The Norman army of William, Duke of Normandy, defeated the Anglo-Saxon army of King Harold Godwinson, who was killed. Both had claimed the throne after Edward the Confessor died.
    It began the Norman Conquest, and William the Conqueror was crowned on Christmas Day. The Bayeux Tapestry shows it.
  the Chernobyl disaster: >-
    The Chernobyl disaster was a nuclear accident on 26 April 1986, in reactor 4 of the power plant near Pripyat in Ukraine, then in the Soviet Union. A flawed design and operators' errors in a safety test caused an explosion and a fire.
    Radioactive material spread over much of Europe. About 30 people died within months, over 100,000 were evacuated, and a 30-kilometre exclusion zone remains. It is the worst nuclear accident in history.
  the Cuban Missile Crisis: >-
    The Cuban Missile Crisis was a 13-day confrontation between the United States and the Soviet Union, from 16 to 28 October 1962, and the closest that the Cold War came to nuclear war. A U-2 plane found Soviet nuclear missiles in Fidel Castro's Cuba.
    President John F. Kennedy ordered a naval blockade. Nikita Khrushchev withdrew the missiles, for a promise not to invade Cuba and the secret removal of American missiles from Turkey.
  the Battle of Lepanto: >-
    The Battle of Lepanto was a naval battle on 7 October 1571, in the Gulf of Patras off western Greece. The Holy League of Spain, Venice and the Pope, under Don John of Austria, defeated the Ottoman fleet under Ali Pasha, who was killed.
    It was the last great battle of galleys, with over 400 ships, and checked Ottoman expansion in the Mediterranean. Cervantes was wounded in it.
  the Meiji Restoration: >-
    The Meiji Restoration of 1868 ended the Tokugawa shogunate in Japan, and restored imperial rule under Emperor Meiji. Samurai of Satsuma and Chōshū led it, after Commodore Perry had opened the country in 1853.
    The capital moved from Kyoto to Tokyo, the feudal domains were abolished in 1871, and a constitution came in 1889. Japan modernised and industrialised quickly on Western models, and became a great power.
explanations:
  photosynthesis: >-
    Photosynthesis is the process by which plants, algae and some bacteria convert light energy from the sun into chemical energy, stored as glucose. They take in carbon dioxide from the air and water from the soil, and release oxygen as a by-product.
    It takes place in the chloroplasts of leaves, where the green pigment chlorophyll absorbs light. It has two stages. The light-dependent reactions in the thylakoid membranes split water, and make ATP and NADPH. The Calvin cycle in the stroma uses these to turn carbon dioxide into sugar.
    It is essential for life on Earth, since it provides food and oxygen.
  the water cycle: >-
    The water cycle, or hydrologic cycle, is the continuous movement of water between the Earth's surface and the atmosphere, driven by the sun. In evaporation, the sun heats oceans, lakes and rivers, and water rises as vapour. Plants release vapour by transpiration.
    In condensation, the vapour cools into droplets that form clouds. When the droplets grow heavy, they fall as precipitation, such as rain, snow, sleet or hail. Water then runs off into rivers and oceans, or soaks into the ground, and the cycle repeats. It is essential for life and the climate.
  vaccines: >-
    Vaccines train the immune system to recognise and fight a specific virus or bacterium, without causing the disease. They contain a weakened or inactivated pathogen, a harmless piece of one called an antigen, or mRNA instructions for making that piece.
    The body responds with antibodies and memory cells, so it reacts quickly if it meets the real pathogen. Vaccines are usually injected, and some need boosters. They prevent diseases such as measles, polio and flu, and protect others by herd immunity. Side effects are mostly mild.
  black holes: >-
    A black hole is a region of space where gravity is so strong that nothing, not even light, can escape. Black holes form when a massive star runs out of fuel and collapses under its own gravity. General relativity predicts them.
    Their boundary, the point of no return, is the event horizon, and at the centre is a singularity of infinite density. They are invisible, and are detected by their effect on nearby stars and gas. Supermassive ones, of millions or billions of solar masses, lie at the centres of galaxies.
  DNA: >-
    DNA, or deoxyribonucleic acid, is the molecule that carries the genetic instructions for the development and function of all living things, and passes them from parents to offspring. It is a double helix of two strands of nucleotides, each with a sugar, a phosphate and a base.
    The four bases are adenine, thymine, guanine and cytosine. Adenine pairs with thymine, and guanine with cytosine. Their sequence forms genes, which code for proteins. DNA lies in chromosomes in the cell's nucleus, and is copied before a cell divides. Watson and Crick described its structure in 1953.
  earthquakes: >-
    An earthquake is a sudden shaking of the ground, caused by a release of energy in the Earth's crust. The crust is broken into tectonic plates, which move slowly. Stress builds up where they stick at faults, until the rock slips and sends out seismic waves.
    It starts at the focus, under the epicentre. Most happen at plate boundaries, and some come from volcanoes or human activity. Seismographs measure their magnitude. They can destroy buildings, and cause tsunamis, landslides and aftershocks.
  the seasons: >-
    The seasons are caused by the tilt of the Earth's axis, about 23.5 degrees, as it orbits the Sun once a year. They are not caused by its distance from the Sun. There are four: spring, summer, autumn and winter.
    The hemisphere that is tilted towards the Sun gets more direct light and longer days, and has summer. The one that is tilted away has winter, with shorter and colder days. So the two hemispheres have opposite seasons. The solstices are in June and December, and the equinoxes in March and September.
  inflation: >-
    Inflation is the rate at which the general level of prices for goods and services rises over time. It reduces the purchasing power of money, so the same amount buys less. It is measured as a yearly percentage, usually by the consumer price index.
    It is caused by demand that exceeds supply, by rising costs of production, or by growth of the money supply. It erodes savings, and helps borrowers. Central banks control it by raising interest rates, and often target 2%. Its opposite is deflation.
  the human heart: >-
    The human heart is a muscular organ in the chest, about the size of a fist, that pumps blood through the body to supply oxygen and nutrients and remove waste. It has four chambers: two upper atria, which receive blood, and two lower ventricles, which pump it out. Four valves keep the blood flowing one way.
    The right side pumps oxygen-poor blood to the lungs, and the left side pumps oxygen-rich blood through the aorta to the body. Electrical signals from the sinoatrial node make it beat 60 to 100 times a minute, or about 100,000 times a day.
  the greenhouse effect: >-
    The greenhouse effect is the natural process by which gases in the atmosphere trap heat, and keep the Earth warm enough for life. Sunlight passes through the atmosphere and warms the surface, which gives off infrared radiation.
    Greenhouse gases, such as water vapour, carbon dioxide and methane, absorb it and send some back. Without them the Earth would be about 33 °C colder. Burning fossil fuels and clearing forests add to these gases, which causes global warming and climate change.
  gravity: >-
    Gravity is the fundamental force that attracts objects with mass towards each other. It is stronger for greater masses, and weakens with the square of the distance. It gives things weight, makes them fall at 9.8 metres per second squared on Earth, and keeps planets in orbit around the Sun and the Moon around the Earth.
    Isaac Newton described it in 1687. In Einstein's general relativity, it is the curvature of spacetime by mass and energy. It is the weakest of the four forces.
  rainbows: >-
    A rainbow is an optical phenomenon, an arc of colours that appears when sunlight passes through water droplets in the air. Light is refracted, or bent, as it enters a drop, is reflected inside, and is refracted again as it leaves.
    Each wavelength bends by a different angle, so white light is dispersed into red, orange, yellow, green, blue, indigo and violet. Red has the longest wavelength, bends least and lies on the outside. The sun must be behind the observer, and the angle is about 42 degrees.
  the tides: >-
    Tides are the regular rise and fall of the sea, caused by the gravitational pull of the Moon and, less strongly, the Sun, together with the Earth's rotation. The oceans bulge on the side that faces the Moon and on the opposite side.
    Most coasts have two high and two low tides a day. Spring tides are strongest, and come at new and full moon, when the Sun and Moon are in line. Neap tides are weakest, when they are at right angles.
  antibiotics: >-
    Antibiotics are medicines that treat bacterial infections, by killing bacteria or stopping them from multiplying. They attack the bacteria's cell wall, protein synthesis or DNA replication. They do not work against viruses, such as colds and flu.
    Alexander Fleming discovered the first, penicillin, in 1928. They are taken as pills, injections or creams, and should be used as prescribed. They can upset the stomach or cause allergies, and overuse leads to resistant bacteria.
  the Internet: >-
    The Internet is a global network of interconnected computers and devices, which communicate and share information by the TCP/IP protocols. Data is split into packets, which routers send over cables and wireless links. Each device has an IP address, and DNS turns names into addresses.
    People connect through service providers, and browsers request pages from servers. It carries the World Wide Web, email and social media. It grew from the ARPANET of 1969, and Tim Berners-Lee invented the Web in 1989.
  volcanoes: >-
    A volcano is an opening in the Earth's crust through which molten rock, ash and gases erupt. Magma forms in the mantle, rises because it is less dense, and collects in a chamber until pressure forces it out, as lava. Layers of lava and ash build a mountain.
    Most volcanoes lie at the boundaries of tectonic plates, as in the Ring of Fire, or over hot spots, as in Hawaii. The main types are shield volcanoes, stratovolcanoes and cinder cones. They can be active, dormant or extinct.
  natural selection: >-
    Natural selection is the process by which organisms that are better adapted to their environment are more likely to survive and reproduce. It is a main mechanism of evolution, which Charles Darwin described in 1859.
    Individuals in a population vary in their traits, through mutation, and compete for resources. Those with helpful traits pass them on to their offspring, so the traits become more common over generations. This leads to adaptation and to new species.
  the planet Mars: >-
    Mars is the fourth planet from the Sun, and the second smallest in the solar system. It is called the Red Planet for the iron oxide on its surface, and is named after the Roman god of war. It is a cold, rocky desert, about 6,800 kilometres across, with a thin atmosphere of carbon dioxide and polar ice caps.
    Its day lasts 24.6 hours, and its year 687 days. It has two moons, Phobos and Deimos, and the largest volcano, Olympus Mons. It once had liquid water, and rovers explore it.
  honey bees: >-
    Honey bees are social flying insects of the genus Apis, which live in colonies of tens of thousands. A colony has one queen, who lays the eggs, many female workers, and male drones, which mate with queens.
    Workers collect nectar and pollen from flowers, make honey, and build combs of wax. They communicate by the waggle dance and pheromones, and die after stinging. They are important pollinators of crops, and are threatened by mites, pesticides and the loss of habitat.
  compound interest: >-
    Compound interest is interest that is calculated on both the initial principal and the interest that has already accumulated. So savings and debts grow exponentially over time, and faster than with simple interest.
    The formula is A = P(1 + r/n)^(nt), where P is the principal, r the annual rate, n the number of times a year that it is compounded, and t the years. More frequent compounding and more time give more growth.
  atoms: >-
    An atom is the basic building block of matter, and the smallest unit of a chemical element. It is made of protons, neutrons and electrons. Positive protons and neutral neutrons form the nucleus at its centre, which has almost all its mass.
    Negative electrons surround the nucleus in shells. The number of protons is the atomic number, and decides the element. Isotopes differ in their neutrons. Atoms bond into molecules by sharing or transferring electrons.
  diabetes: >-
    Diabetes is a chronic disease in which blood sugar, or glucose, is too high, because the pancreas makes too little of the hormone insulin or the body cannot use it well. In type 1, the immune system destroys the cells that make insulin. In type 2, the most common, the body resists insulin, often with obesity.
    Symptoms include thirst, frequent urination, tiredness and blurred vision. It can damage the heart, kidneys, eyes and nerves. It is managed by diet, exercise, medicines and insulin.
