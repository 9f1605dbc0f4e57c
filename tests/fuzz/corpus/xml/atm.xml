<System type="System" version="1">
	<PeriodicBoxVectors><A x="3" y="0" z="0"/><B x="0" y="3" z="0"/><C x="0" y="0" z="3"/></PeriodicBoxVectors>
	<Particles><Particle mass="1"/><Particle mass="2"/><Particle mass="3"/><Particle mass="4"/></Particles>
	<Constraints/>
	<Forces>
		<Force type="ATMForce" version="0" energy="u0 + k*log(1+exp(-u)) + (1+u^2)^k + erfc(u)*min(u, 1); u = u1-u0">
			<GlobalParameters><Parameter default=".0625" name="k"/></GlobalParameters>
			<Forces><Force>
				<Force type="NonbondedForce" version="4" method="5" cutoff="1" ewaldTolerance=".0005" rfDielectric="1">
					<Particles>
						<Particle q="1" sig=".3" eps="1"/><Particle q="-1" sig=".3" eps="1"/>
						<Particle q="0" sig=".3" eps="1"/><Particle q="0" sig=".3" eps="0"/>
					</Particles>
					<Exceptions><Exception p1="0" p2="1" q="1" sig=".3" eps="1"/></Exceptions>
				</Force>
			</Force></Forces>
			<Particles>
				<Particle type="offset" pi0="-1" pj0="-1" pi1="1" pj1="2"/>
				<Particle d0x="0" d0y="0" d0z="0" d1x="0" d1y="0" d1z="0"/>
				<Particle d0x="0" d0y="0" d0z="0" d1x="0" d1y="0" d1z="0"/>
				<Particle d0x="0" d0y="0" d0z="0" d1x="0" d1y="0" d1z="0"/>
			</Particles>
		</Force>
		<Force type="MonteCarloBarostat" version="1" frequency="25" pressure="1" temperature="300"/>
	</Forces>
</System>
