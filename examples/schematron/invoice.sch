<schema xmlns="http://purl.oclc.org/dsdl/schematron" queryBinding="xslt2">
  <ns prefix="inv" uri="urn:example:invoice"/>
  <let name="currency" value="inv:Invoice/@currency"/>

  <pattern id="lines">
    <let name="most" value="100"/>
    <rule context="inv:Line[@free = 'yes']">
      <assert id="FREE" test="xs:decimal(inv:Amount) = 0">A free line costs nothing.</assert>
    </rule>
    <rule context="inv:Line">
      <let name="due" value="xs:decimal(inv:Quantity) * xs:decimal(inv:Price)"/>
      <assert id="AMOUNT" test="xs:decimal(inv:Amount) = $due">The amount must be <value-of select="$due"/>.</assert>
      <report id="BULK" test="inv:Quantity > $most">More than <value-of select="$most"/> are ordered.</report>
    </rule>
  </pattern>

  <pattern id="currencies">
    <rule context="inv:Amount/@currency | /inv:Invoice/inv:Total/@currency">
      <assert id="CURRENCY" test=". = $currency">
        The <name path=".."/> must be in <value-of select="$currency"/>.
      </assert>
    </rule>
  </pattern>
</schema>
