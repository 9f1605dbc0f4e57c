<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
	<PeriodicBoxVectors>
		<A x="2" y="0" z="0"/>
		<B x="0" y="2" z="0"/>
		<C x="0" y="0" z="2"/>
	</PeriodicBoxVectors>
	<Particles>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="12"/>
		<Particle mass="0">
			<TwoParticleAverageSite p1="0" p2="1" w1=".5" w2=".5"/>
		</Particle>
	</Particles>
	<Constraints>
		<Constraint d=".1" p1="0" p2="1"/>
		<Constraint d=".12" p1="1" p2="2"/>
		<Constraint d=".15" p1="0" p2="2"/>
	</Constraints>
	<Forces>
		<Force cutoff="1" forceGroup="0" method="0" name="GBSAOBCForce" soluteDielectric="1" solventDielectric="78.3" surfaceAreaEnergy="2.25936" type="GBSAOBCForce" version="2">
			<Particles>
				<Particle q="0" r=".15" scale=".8"/>
				<Particle q="0" r=".15" scale=".8"/>
				<Particle q="0" r=".15" scale=".8"/>
				<Particle q="0" r=".15" scale=".8"/>
			</Particles>
		</Force>
		<Force cutoff="1" forceGroup="0" method="0" name="CustomGBForce" type="CustomGBForce" version="2">
			<PerParticleParameters/>
			<GlobalParameters/>
			<EnergyParameterDerivatives/>
			<ComputedValues>
				<Value expression="log(r)" name="B" type="1"/>
			</ComputedValues>
			<EnergyTerms>
				<Term expression="exp(-B1*B2*r)" type="2"/>
			</EnergyTerms>
			<Particles>
				<Particle/>
				<Particle/>
				<Particle/>
				<Particle/>
			</Particles>
			<Exclusions>
				<Exclusion p1="0" p2="1"/>
			</Exclusions>
			<Functions/>
		</Force>
		<Force energy="distance(g1,g2)" forceGroup="0" groups="2" name="CustomCentroidBondForce" type="CustomCentroidBondForce" usesPeriodic="0" version="3">
			<PerBondParameters/>
			<GlobalParameters/>
			<EnergyParameterDerivatives/>
			<Groups>
				<Group>
					<Particle p="0"/>
					<Particle p="1"/>
				</Group>
				<Group>
					<Particle p="2"/>
				</Group>
			</Groups>
			<Bonds>
				<Bond g1="0" g2="1"/>
			</Bonds>
			<Functions/>
		</Force>
		<Force cutoff="1" energy="a1*a2/r" forceGroup="0" method="0" name="CustomNonbondedForce" switchingDistance="-1" type="CustomNonbondedForce" useLongRangeCorrection="0" useSwitchingFunction="0" version="3">
			<PerParticleParameters>
				<Parameter name="a"/>
			</PerParticleParameters>
			<GlobalParameters/>
			<ComputedValues/>
			<EnergyParameterDerivatives/>
			<Particles>
				<Particle param1="1"/>
				<Particle param1="1"/>
				<Particle param1="1"/>
				<Particle param1="1"/>
			</Particles>
			<Exclusions/>
			<Functions/>
			<InteractionGroups/>
		</Force>
		<Force forceGroup="0" name="RGForce" type="RGForce" version="0">
			<Particles/>
		</Force>
		<Force energy="(a-b)^2" forceGroup="0" name="CustomCVForce" type="CustomCVForce" version="0">
			<GlobalParameters/>
			<CollectiveVariables>
				<CollectiveVariable name="a">
					<Force forceGroup="0" name="RGForce" type="RGForce" version="0">
						<Particles/>
					</Force>
				</CollectiveVariable>
				<CollectiveVariable name="b">
					<Force energy="scale*r" forceGroup="0" name="CustomBondForce" type="CustomBondForce" usesPeriodic="0" version="3">
						<PerBondParameters/>
						<GlobalParameters>
							<Parameter default="1" name="scale"/>
						</GlobalParameters>
						<Bonds>
							<Bond p1="0" p2="1"/>
						</Bonds>
					</Force>
				</CollectiveVariable>
			</CollectiveVariables>
			<Functions/>
		</Force>
	</Forces>
</System>
