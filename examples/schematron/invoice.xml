<Invoice xmlns="urn:example:invoice" currency="EUR">
  <Line><Quantity>3</Quantity><Price>0.10</Price><Amount currency="EUR">0.30</Amount></Line>
  <Line free="yes"><Quantity>1</Quantity><Price>5</Price><Amount currency="EUR">0</Amount></Line>
  <Line><Quantity>120</Quantity><Price>0.25</Price><Amount currency="USD">31</Amount></Line>
  <Total currency="NOK">31.30</Total>
</Invoice>
