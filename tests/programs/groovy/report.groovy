import groovy.json.JsonOutput

@groovy.transform.Canonical
class Sale { String region; BigDecimal amount }

Sale.metaClass.getTax = { -> delegate.amount * 0.2 }
def random = new Random(7)
def sales = (1..args[0].toInteger() * 20).collect { new Sale(['north', 'south', 'east'][random.nextInt(3)], random.nextInt(9000) / 100) }
println JsonOutput.toJson(sales.groupBy { it.region }.sort().collectEntries { region, own -> [region, own*.tax.sum()] })
new groovy.xml.MarkupBuilder().sales { sales.take(3).each { sale(region: it.region, "$it") } }
