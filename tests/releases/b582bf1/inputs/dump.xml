<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://www.mediawiki.org/xml/export-0.11/ http://www.mediawiki.org/xml/export-0.11.xsd" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>Sample</sitename>
    <dbname>samplewiki</dbname>
    <base>https://wiki.example.org/wiki/Main_Page</base>
    <generator>MediaWiki 1.41.0</generator>
    <case>first-letter</case>
    <namespaces>
      <namespace key="-2" case="first-letter">Media</namespace>
      <namespace key="-1" case="first-letter">Special</namespace>
      <namespace key="0" case="first-letter" />
      <namespace key="1" case="first-letter">Talk</namespace>
      <namespace key="2" case="first-letter">User</namespace>
      <namespace key="3" case="first-letter">User talk</namespace>
      <namespace key="4" case="first-letter">Sample</namespace>
      <namespace key="5" case="first-letter">Sample talk</namespace>
      <namespace key="6" case="first-letter">File</namespace>
      <namespace key="7" case="first-letter">File talk</namespace>
      <namespace key="8" case="first-letter">MediaWiki</namespace>
      <namespace key="9" case="first-letter">MediaWiki talk</namespace>
      <namespace key="10" case="first-letter">Template</namespace>
      <namespace key="11" case="first-letter">Template talk</namespace>
      <namespace key="12" case="first-letter">Help</namespace>
      <namespace key="13" case="first-letter">Help talk</namespace>
      <namespace key="14" case="first-letter">Category</namespace>
      <namespace key="15" case="first-letter">Category talk</namespace>
    </namespaces>
  </siteinfo>
  <page>
    <title>Danube</title>
    <ns>0</ns>
    <id>1</id>
    <revision>
      <id>1001</id>
      <timestamp>2025-01-01T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2370" xml:space="preserve">{{Short description|River in central and south-eastern Europe}}
{{Infobox river
| name = Danube
| source1_location = [[Black Forest]], Germany
| mouth = [[Black Sea]]
| length = {{convert|2850|km|mi|abbr=on}}
}}
The '''Danube''' ({{lang|de|Donau}} in German) is a river that runs for about {{convert|2850|km|mi}} from the [[Black Forest]] to the [[Black Sea]]. Among the rivers of Europe, only the [[Volga]] is longer. On its way east the Danube crosses or borders ten countries, and four national capitals stand on its banks: [[Vienna]], [[Bratislava]], [[Budapest]] and [[Belgrade]].&lt;ref name=&quot;basin&quot;&gt;{{cite web |title=The Danube basin |url=https://example.org/danube?part=basin&amp;lang=en}}&lt;/ref&gt; Its tributaries include the Inn, the Drava, the Tisza and the Sava.

== Course ==
[[File:Iron Gates.jpg|thumb|The river at the [[Iron Gates]], seen from the [[Serbia|Serbian]] bank]]
The river takes its name at [[Donaueschingen]], where two streams called the Brigach and the Breg come together. After crossing Bavaria and Austria, it turns sharply south in Hungary. Between Serbia and Romania it squeezes through the gorges of the [[Iron Gates]], where a hydroelectric dam was completed in 1972. The reservoir drowned the inhabited island of [[Ada Kaleh]], but it also made the passage much safer for ships by covering the rapids.

== History ==
For centuries the Danube marked a northern frontier of the [[Roman Empire]], and Vienna occupies the site of the army camp of {{lang|la|Vindobona}}. The emperor [[Trajan]] needed to supply his troops in [[Dacia]], so he had the architect [[Apollodorus of Damascus]] bridge the river between 103 and 105. Much later, in 1856, the [[Treaty of Paris (1856)|Treaty of Paris]] ended the Crimean War and set up an international commission to keep the river mouths open to shipping.

== Delta ==
Near the Romanian city of [[Tulcea]], the river divides into three main branches named Chilia, Sulina and Sfântu Gheorghe. The marshes between them shelter more than 300 species of birds, including large colonies of the [[great white pelican]].&lt;ref name=&quot;basin&quot; /&gt; Engineers straightened and dredged the Sulina branch in the 19th century because its bends and shallows hindered grain ships. [[UNESCO]] placed the Romanian part of the delta on the World Heritage List in 1991.

== References ==
{{Reflist}}

[[Category:Rivers of Europe]]</text>
    </revision>
  </page>
  <page>
    <title>Brooklyn Bridge</title>
    <ns>0</ns>
    <id>2</id>
    <revision>
      <id>1002</id>
      <timestamp>2025-01-02T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2423" xml:space="preserve">{{Use mdy dates}}
{{Infobox bridge
| name = Brooklyn Bridge
| crosses = [[East River]]
| designer = [[John A. Roebling]]
| opened = {{start date|1883|5|24}}
}}
The '''Brooklyn Bridge''' carries traffic over the [[East River]] between [[Manhattan]] and [[Brooklyn]] in New York City. When it opened on May 24, 1883, its central span of about {{convert|1595|ft|m}} was the longest of any [[suspension bridge]] in the world.&lt;ref&gt;{{cite web |title=Bridges of the East River |url=https://example.org/east-river}}&lt;/ref&gt; Four steel cables hang from two stone towers, each pierced by a pair of pointed arches. Before the bridge was built, commuters depended on ferries that winter ice could bring to a halt.

== Design ==
The plans were drawn by [[John A. Roebling]], a German-born engineer who had made his fortune manufacturing [[wire rope]]. In June 1869, while he was surveying the site, a ferry crushed his foot against a landing. He died of [[tetanus]] the following month, and the post of chief engineer passed to his 32-year-old son, [[Washington Roebling]]. The design combined vertical suspenders with diagonal stays in order to steady the deck against the wind.

== Construction ==
[[File:Caisson section.png|thumb|left|upright|A section through a timber [[Caisson (engineering)|caisson]]]]
Laborers dug the foundations inside huge timber [[Caisson (engineering)|caissons]], which were filled with compressed air to keep the river out. Many developed [[decompression sickness]] because they returned to the surface too quickly. The illness disabled Washington Roebling in 1872, and he later followed the work from a window in Brooklyn Heights. His wife, [[Emily Warren Roebling]], learned the engineering and handled his dealings with assistants and officials for about a decade.

== Opening ==
&lt;!-- Keep this section to events of the 19th century. --&gt;
President [[Chester A. Arthur]] attended the opening ceremony together with [[Grover Cleveland]], who was then governor of New York. Six days later, a panic on a crowded stairway killed twelve people. In May 1884, the showman [[P. T. Barnum]] sent 21 elephants across the bridge, an advertisement for his circus that also reassured the public.{{citation needed|date=March 2024}} Brooklyn remained a separate city until 1898, when it became a borough of New York.

== References ==
&lt;references /&gt;

[[Category:Suspension bridges]]
[[Category:Bridges completed in 1883]]</text>
    </revision>
  </page>
  <page>
    <title>Neptune</title>
    <ns>0</ns>
    <id>3</id>
    <revision>
      <id>1003</id>
      <timestamp>2025-01-03T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2392" xml:space="preserve">{{About|the planet|the Roman god|Neptune (mythology)}}
{{Infobox planet
| name = Neptune
| discovered = 23 September 1846
| period = 164.8 years
}}
'''Neptune''' is the eighth [[planet]] of the [[Solar System]], circling the Sun at about 30 times the distance of the Earth. One orbit takes nearly 165 years, although a day there lasts only about 16 hours. The planet has roughly 17 times the mass of the Earth, and astronomers class it with [[Uranus]] as an [[ice giant]]. It is too faint to be seen without optical aid and is named after the Roman god of the sea.

== Discovery ==
Astronomers suspected an unseen planet because Uranus kept drifting from its predicted path. [[Urbain Le Verrier]] in Paris and [[John Couch Adams]] in Cambridge each calculated where the disturbing body should be. Le Verrier sent his result to [[Johann Gottfried Galle|Johann Galle]] at the [[Berlin Observatory]], who found Neptune on 23&amp;nbsp;September 1846, about one degree from the predicted spot.&lt;ref&gt;{{cite web |title=Finding the eighth planet |url=https://example.org/neptune}}&lt;/ref&gt; Galileo had recorded the planet in 1612 but had drawn it as a star.

== Atmosphere ==
[[File:Great Dark Spot.jpg|thumb|The [[Great Dark Spot]] in 1989]]
The atmosphere consists mostly of hydrogen and helium, and it looks bluish because a small amount of [[methane]] absorbs red light. Winds can reach about {{convert|2000|km/h|mph|abbr=on}}. In August 1989, the probe ''[[Voyager 2]]'' photographed a storm as wide as the Earth, which became known as the Great Dark Spot. When the [[Hubble Space Telescope]] looked for the storm in 1994, it had already vanished.

== Moons ==
{{As of|2024}}, Neptune has 16 known moons. By far the largest is [[Triton (moon)|Triton]], which the English brewer and astronomer [[William Lassell]] spotted just 17 days after the planet was found. Triton travels in the direction opposite to the rotation of Neptune, so it is thought to have been captured from the [[Kuiper belt]]. A second moon, Nereid, went unnoticed until [[Gerard Kuiper]] identified it on photographic plates in 1949.

{| class=&quot;wikitable sortable&quot;
|+ Largest moons
! Moon !! Discovered !! Diameter (km)
|-
| Triton || 1846 || about 2,700
|-
| [[Proteus (moon)|Proteus]] || 1989 || about 420
|-
| [[Nereid (moon)|Nereid]] || 1949 || about 350
|}

== References ==
{{Reflist}}

[[Category:Planets of the Solar System]]</text>
    </revision>
  </page>
  <page>
    <title>Marie Curie</title>
    <ns>0</ns>
    <id>4</id>
    <revision>
      <id>1004</id>
      <timestamp>2025-01-04T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2358" xml:space="preserve">{{Infobox scientist
| name = Marie Curie
| birth_date = {{birth date|1867|11|7|df=y}}
| birth_place = [[Warsaw]]
| fields = {{hlist|Physics|Chemistry}}
}}
'''Marie Curie''' (7 November 1867 – 4 July 1934) was a physicist and chemist whose experiments helped to found the study of [[Radioactive decay|radioactivity]]. She shared the [[Nobel Prize in Physics]] with [[Pierre Curie]] and [[Henri Becquerel]] in 1903, becoming the first woman to receive a Nobel Prize. Eight years later she won the chemistry prize on her own.&lt;ref&gt;{{cite web |title=Laureates in physics and chemistry |url=https://example.org/laureates}}&lt;/ref&gt; Although she spent her career in France, she kept close ties with her native Poland.

== Early life ==
She was born {{lang|pl|Maria Skłodowska}} in [[Warsaw]], which was then under Russian rule. Because the local university did not admit women, she attended secret classes known as the [[Flying University]]. She worked for several years as a governess to help pay for the medical training of her sister Bronisława. In 1891 she moved to Paris to study at the [[University of Paris|Sorbonne]], and in 1895 she married the physicist Pierre Curie.

== Research ==
[[File:Curie laboratory.jpg|thumb|The shed in which the Curies refined [[Uraninite|pitchblende]]]]
Curie noticed that the ore [[Uraninite|pitchblende]] was more radioactive than its uranium content could explain, and she reasoned that it must hold an unknown element. In July 1898 the couple announced [[polonium]], named in honour of her homeland, and in December they announced [[radium]]. Tonnes of ore yielded a tenth of a gram of radium chloride by 1902. After a horse-drawn wagon killed Pierre in 1906, she took over his teaching post.

== Later years ==
During the [[World War I|First World War]], Curie equipped about 20 vehicles with [[X-ray]] machines so that surgeons near the front could locate bullets and shrapnel. Her teenage daughter [[Irène Joliot-Curie|Irène]] worked as her assistant. Curie died at a sanatorium in the French Alps in 1934 of [[aplastic anemia|aplastic anaemia]], probably caused by long exposure to radiation. In 1995 her remains were moved to the [[Panthéon]] in Paris, together with those of her husband.

== References ==
{{Reflist}}

{{DEFAULTSORT:Curie, Marie}}
[[Category:1867 births]]
[[Category:Nobel laureates in Physics]]</text>
    </revision>
  </page>
  <page>
    <title>Emperor penguin</title>
    <ns>0</ns>
    <id>5</id>
    <revision>
      <id>1005</id>
      <timestamp>2025-01-05T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2322" xml:space="preserve">{{Speciesbox
| name = Emperor penguin
| taxon = Aptenodytes forsteri
| authority = [[George Robert Gray|Gray]], 1844
}}
The '''emperor penguin''' (''Aptenodytes forsteri'') is a flightless seabird of [[Antarctica]] and the largest [[penguin]] alive today. Adults stand about a metre tall and can weigh {{convert|40|kg|lb}} before the breeding season. The English zoologist [[George Robert Gray]] described the species in 1844. Its scientific name honours [[Johann Reinhold Forster]], a naturalist who sailed on the second voyage of [[James Cook]]. Its closest living relative is the smaller king penguin.

== Breeding ==
[[File:Penguin huddle.jpg|thumb|Males huddling on the [[sea ice]]]]
Emperor penguins breed during the Antarctic winter, usually on [[sea ice]] attached to the coast. The female lays a single egg in May or June and then returns to the ocean to feed. The male balances the egg on his feet for about 64 days, covering it with a fold of skin. He goes without food for roughly four months in all, and he saves energy by huddling with hundreds of other males.&lt;ref&gt;{{cite web |title=Breeding on the ice |url=https://example.org/penguins}}&lt;/ref&gt;

== Feeding ==
The birds hunt fish, squid and [[Antarctic krill|krill]], and they have been recorded diving deeper than {{convert|500|m|ft}}. A dive can last more than 20 minutes because the heart slows and the muscles store oxygen in a protein called [[myoglobin]]. Dense bones reduce buoyancy, while the stiff wings serve as flippers. Adults are most at risk from [[leopard seal]]s, which wait along the edge of the ice, and chicks are sometimes taken by giant petrels.

Other predators include:
* [[Orca]]s, which take adults at sea
* [[South polar skua]]s, which mostly scavenge dead chicks

== Study ==
In the winter of 1911, [[Edward Wilson (explorer)|Edward Wilson]], Henry Bowers and [[Apsley Cherry-Garrard]] hauled sledges through the darkness to a colony at [[Cape Crozier]]. They brought back three eggs, because Wilson hoped that the embryos would reveal a link between birds and reptiles. Cherry-Garrard described the trip in his 1922 book ''[[The Worst Journey in the World]]''. Modern researchers find colonies by searching satellite images for the brown stains that droppings leave on the ice.

== References ==
{{Reflist}}

[[Category:Penguins]]</text>
    </revision>
  </page>
  <page>
    <title>Magellan expedition</title>
    <ns>0</ns>
    <id>6</id>
    <revision>
      <id>1006</id>
      <timestamp>2025-01-06T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2245" xml:space="preserve">{{Infobox expedition
| leader = [[Ferdinand Magellan]]
| start = 20 September 1519
| end = 6 September 1522
}}
The '''Magellan expedition''' was a Spanish voyage of 1519–1522 that ended in the first [[circumnavigation]] of the Earth. Its commander, the Portuguese navigator [[Ferdinand Magellan]] (born {{circa|1480}}), wanted to reach the cloves of the [[Maluku Islands|Moluccas]] by sailing west. He turned to [[Charles V, Holy Roman Emperor|Charles I]] of Spain because King Manuel I of Portugal had refused to support him. Five ships left [[Sanlúcar de Barrameda]] on 20 September 1519 with provisions for two years.

== Search for a strait ==
The fleet spent the southern winter of 1520 at [[Puerto San Julián]] in Patagonia, where Magellan crushed a mutiny led by several Spanish captains. The ''Santiago'' was wrecked while scouting the coast. On 21 October the remaining ships found the entrance to the [[Strait of Magellan|strait]] that now bears his name. The passage took 38 days, during which the ''San Antonio'' deserted and sailed home with a large share of the food.

== Pacific crossing ==
[[File:Victoria ship.jpg|thumb|The ''[[Victoria (ship)|Victoria]]'' on a later map]]
Magellan had badly underestimated the width of the Pacific, and the crossing lasted more than three months. The sailors ate sawdust and softened leather, and many died of [[scurvy]] for lack of fresh food. They reached [[Guam]] on 6 March 1521 and the Philippines ten days later. On 27 April, Magellan was killed on the island of [[Mactan]] while attacking [[Lapulapu]], a local ruler who had refused to submit to Spain.

== Return ==
The survivors burned the ''Concepción'' because too few men remained to sail three ships. After loading cloves at [[Tidore]], [[Juan Sebastián Elcano]] steered the ''Victoria'' around the Cape of Good Hope and reached Spain on 6 September 1522 with only 18 of the original company. One of them was [[Antonio Pigafetta]] of Vicenza, whose journal is the fullest record of the voyage.&lt;ref&gt;{{cite book |title=Records of the first circumnavigation |url=https://example.org/voyage}}&lt;/ref&gt; He was puzzled to find that his calendar had fallen one day behind.

== References ==
{{Reflist}}

[[Category:Circumnavigations]]</text>
    </revision>
  </page>
  <page>
    <title>Rosetta Stone</title>
    <ns>0</ns>
    <id>7</id>
    <revision>
      <id>1007</id>
      <timestamp>2025-01-07T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2353" xml:space="preserve">{{Infobox artifact
| name = Rosetta Stone
| material = [[Granodiorite]]
| created = 196 BC
| location = [[British Museum]]
}}
The '''Rosetta Stone''' is a broken slab of [[granodiorite]] that gave scholars their way into the writing of [[ancient Egypt]]. It stands about {{convert|112|cm|in}} high and weighs roughly {{convert|760|kg|lb}}. One decree is carved on it three times, in [[Egyptian hieroglyphs|hieroglyphs]], in the everyday script called [[Demotic (Egyptian)|Demotic]], and in Greek. Because Greek could still be read, the bottom text revealed the meaning of the two above it.&lt;ref&gt;{{cite web |title=Three scripts, one decree |url=https://example.org/rosetta}}&lt;/ref&gt;

== The decree ==
A council of priests issued the decree at [[Memphis, Egypt|Memphis]] in 196&amp;nbsp;BC to honour the young king [[Ptolemy V Epiphanes|Ptolemy V]]. The text thanks him for reducing taxes and making gifts to the temples, and it orders that his statue be set up in each of them. Greek was included because it had been the language of government since the conquest by [[Alexander the Great]]. Only 14 lines of the hieroglyphic version survive, compared with 54 lines of Greek.

== Rediscovery ==
French soldiers uncovered the stone in July 1799 while strengthening a fort near [[Rosetta|Rashid]], a port in the Nile Delta that Europeans called Rosetta. An engineer officer, [[Pierre-François Bouchard]], recognised that the inscriptions might be important. After the French army surrendered at Alexandria in 1801, the stone was handed to Britain. It entered the [[British Museum]] in 1802, and during the First World War it was moved underground to protect it from air raids.

== Decipherment ==
[[File:Ptolemy cartouche.svg|thumb|The name of Ptolemy inside a [[cartouche]]]]
The English physician [[Thomas Young (scientist)|Thomas Young]] showed that signs inside an oval frame, or [[cartouche]], spelled out the name of Ptolemy. [[Jean-François Champollion]] went much further, helped by his knowledge of [[Coptic language|Coptic]], the last stage of the Egyptian language. He announced his first results in September 1822 in the {{lang|fr|Lettre à M. Dacier}}. Two years later he published a fuller account, explaining that hieroglyphic writing mixes signs for sounds with signs for ideas.

== References ==
{{Reflist}}

[[Category:Ancient Egyptian stelae]]</text>
    </revision>
  </page>
  <page>
    <title>Krakatoa</title>
    <ns>0</ns>
    <id>8</id>
    <revision>
      <id>1008</id>
      <timestamp>2025-01-08T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2229" xml:space="preserve">{{Infobox mountain
| name = Krakatoa
| location = [[Sunda Strait]], Indonesia
| type = [[Caldera]]
}}
'''Krakatoa''', known in Indonesian as {{lang|id|Krakatau}}, is a volcano in the [[Sunda Strait]] between the islands of [[Java]] and [[Sumatra]]. It owes its activity to the [[Indo-Australian Plate]], which sinks beneath the region and causes rock to melt at depth. An eruption in August 1883 destroyed about two thirds of the main island and killed more than 36,000 people.&lt;ref&gt;{{cite report |title=The eruption of 1883 |url=https://example.org/krakatoa}}&lt;/ref&gt; Undersea telegraph cables carried the news to Europe within hours.

== Eruption of 1883 ==
[[File:Krakatoa lithograph.jpg|thumb|right|250px|The ash column in May 1883]]
The volcano awoke on 20 May 1883 after two centuries of quiet, and the eruption reached its climax with four great explosions on 27 August. The loudest was heard on the island of [[Rodrigues]], nearly {{convert|4800|km|mi}} away, where it was mistaken for gunfire. Most of the victims were drowned by [[tsunami]]s, which swept away the towns of Anjer and Merak. One wave left the Dutch steamer ''Berouw'' stranded far up a river valley in Sumatra.

== Effects on the atmosphere ==
The eruption threw [[sulfur dioxide]] into the [[stratosphere]], where it formed a haze that reflected sunlight and cooled the following year. Sunsets turned so red that fire crews were called out in [[Poughkeepsie, New York|Poughkeepsie]], New York, in November 1883. In Honolulu, [[Sereno Edwards Bishop|Sereno Bishop]] described a halo around the Sun that is now named after him. The [[Royal Society]] collected observations from around the world and published them in 1888.

== Anak Krakatau ==
In 1927, fresh eruptions began to build a new island in the flooded crater. It was named [[Anak Krakatoa|Anak Krakatau]], which means &quot;child of Krakatoa&quot;, and it eventually rose more than {{convert|300|m|ft}} above the sea. On 22 December 2018, its south-western flank collapsed and set off a tsunami that killed more than 400 people. No warning was issued because the national alert system had been designed to detect waves caused by earthquakes.

== References ==
{{Reflist}}

[[Category:Volcanoes of Indonesia]]</text>
    </revision>
  </page>
  <page>
    <title>Printing press</title>
    <ns>0</ns>
    <id>9</id>
    <revision>
      <id>1009</id>
      <timestamp>2025-01-09T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2288" xml:space="preserve">{{Short description|Machine for transferring ink to paper}}
A '''printing press''' is a machine that makes copies of a text by pushing paper against an inked surface. In Europe it was developed {{circa|1440}} by [[Johannes Gutenberg]], a goldsmith from [[Mainz]], who adapted the screw presses used for grapes and olives. [[Movable type]] was already known in Asia: [[Bi Sheng]] had made characters from baked clay in China in the 1040s, and a Buddhist book called the ''[[Jikji]]'' was printed with metal type in Korea in 1377.

== Gutenberg's workshop ==
[[File:Wooden press.jpg|thumb|A replica of a wooden press, with [[ink ball]]s]]
Gutenberg cast his letters from an alloy based on [[lead]], and he used an oil-based ink because watery ink would not cling to metal. By 1455 his workshop had produced about 180 copies of a [[Gutenberg Bible|Latin Bible]], some on paper and some on [[vellum]].&lt;ref&gt;{{cite web |title=Early printed Bibles |url=https://example.org/printing}}&lt;/ref&gt; In that year his financial backer, [[Johann Fust]], successfully sued him for repayment. Fust then carried on the trade with [[Peter Schöffer]], who had been Gutenberg's assistant.

== Spread ==
By 1500, presses had been set up in more than 200 European towns, and books from this early period are known as [[Incunable|incunabula]]. [[William Caxton]] opened the first printing shop in England at Westminster in 1476. The busiest centre was [[Venice]], where [[Aldus Manutius]] issued pocket editions of the classics in italic type from 1501. After 1517, cheap pamphlets carried the ideas of [[Martin Luther]] across Germany faster than the authorities could suppress them.

== Mechanisation ==
The wooden press changed little until about 1800, when [[Charles Stanhope, 3rd Earl Stanhope|Earl Stanhope]] introduced one made of cast iron. The German inventor [[Friedrich Koenig]] then applied steam power, and on 29 November 1814 his machines printed ''[[The Times]]'' in London at a rate of 1,100 sheets an hour. They had been installed in secret because the owner feared that his pressmen would wreck them. In the 1840s, [[Richard March Hoe]] of New York developed a much faster rotary press.

== See also ==
* [[Typography]]
* [[Woodblock printing]]

== References ==
{{Reflist}}

[[Category:Printing]]</text>
    </revision>
  </page>
  <page>
    <title>Suez Canal</title>
    <ns>0</ns>
    <id>10</id>
    <revision>
      <id>1010</id>
      <timestamp>2025-01-10T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="2201" xml:space="preserve">{{Infobox canal
| name = Suez Canal
| start_point = [[Port Said]]
| end_point = [[Suez]]
| locks = None
}}
The '''Suez Canal''' is a shipping channel in [[Egypt]] that lets vessels travel between Europe and Asia without rounding Africa. It runs from [[Port Said]] on the Mediterranean to the city of [[Suez]] at the head of the Red Sea. {{As of|2020}}, it measures about {{convert|193|km|mi}}, including its approach channels.&lt;ref&gt;{{cite web |title=Dimensions of the canal |url=https://example.org/suez}}&lt;/ref&gt; The canal needs no [[Lock (water navigation)|locks]] because the land is flat and the two seas lie at almost the same level.

== Construction ==
The former French diplomat [[Ferdinand de Lesseps]] obtained permission for the project in 1854 from [[Sa'id of Egypt|Said Pasha]], the ruler of Egypt. Digging began in April 1859 and at first relied on tens of thousands of peasants working under compulsion. When forced labour was ended in 1864, the company turned to steam dredgers. The canal opened on 17 November 1869 with a procession of ships led by {{lang|fr|L'Aigle}}, the yacht carrying [[Eugénie de Montijo|Empress Eugénie]].

== Ownership ==
Heavy debts forced [[Isma'il Pasha of Egypt|Ismail Pasha]] to sell Egypt's shares in 1875, and [[Benjamin Disraeli]] bought them for the British government for about £4&amp;nbsp;million. On 26 July 1956, President [[Gamal Abdel Nasser]] nationalised the canal, intending to use its tolls to pay for the [[Aswan Dam|Aswan High Dam]]. Israel, Britain and France invaded that autumn, but they withdrew under pressure from the United States, the Soviet Union and the United Nations.

== Closures ==
[[File:Canal convoy.jpg|thumb|A convoy waiting in the [[Great Bitter Lake]]]]
The canal was shut at the start of the [[Six-Day War]] in 1967 and did not reopen until June 1975. Cargo ships trapped in the Great Bitter Lake became known as the [[Yellow Fleet]] because desert sand coated their decks. In March 2021, the container ship ''[[Ever Given]]'' ran aground in strong winds and blocked the channel for six days. More than 300 vessels were waiting by the time tugs and dredgers freed it.

== References ==
{{Reflist}}

[[Category:Ship canals]]</text>
    </revision>
  </page>
  <page>
    <title>Donau</title>
    <ns>0</ns>
    <id>11</id>
    <redirect title="Danube" />
    <revision>
      <id>1011</id>
      <timestamp>2025-01-11T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="20" xml:space="preserve">#REDIRECT [[Danube]]</text>
    </revision>
  </page>
  <page>
    <title>Krakatau</title>
    <ns>0</ns>
    <id>12</id>
    <redirect title="Krakatoa" />
    <revision>
      <id>1012</id>
      <timestamp>2025-01-12T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="51" xml:space="preserve">#REDIRECT [[Krakatoa]]

{{R from alternative name}}</text>
    </revision>
  </page>
  <page>
    <title>Talk:Neptune</title>
    <ns>1</ns>
    <id>13</id>
    <revision>
      <id>1013</id>
      <timestamp>2025-01-13T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="201" xml:space="preserve">{{Talk header}}
== Number of moons ==
The count changes whenever a faint moon is confirmed, so the sentence that gives it should keep its date.
:Agreed. The table can stay limited to the three largest.</text>
    </revision>
  </page>
  <page>
    <title>Template:Citation needed</title>
    <ns>10</ns>
    <id>14</id>
    <revision>
      <id>1014</id>
      <timestamp>2025-01-14T12:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="218" xml:space="preserve">&lt;sup class=&quot;noprint&quot;&gt;&amp;#91;''citation needed''&amp;#93;&lt;/sup&gt;&lt;noinclude&gt;
Marks a statement that lacks a source. The optional &lt;code&gt;date&lt;/code&gt; parameter gives the month of tagging.
[[Category:Inline templates]]
&lt;/noinclude&gt;</text>
    </revision>
  </page>
</mediawiki>
