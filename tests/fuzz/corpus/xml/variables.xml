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
		<Particle mass="12"/>
	</Particles>
	<Constraints/>
	<Forces>
		<Force energy="k*(rmsd-rg)^2+n*d" forceGroup="0" name="CustomCVForce" type="CustomCVForce" version="0">
			<GlobalParameters>
				<Parameter default="2" name="k"/>
			</GlobalParameters>
			<EnergyParameterDerivatives/>
			<CollectiveVariables>
				<CollectiveVariable name="rmsd">
					<Force forceGroup="0" name="RMSDForce" type="RMSDForce" version="0">
						<ReferencePositions>
							<Position x="0" y="0" z="0"/>
							<Position x=".2" y="0" z="0"/>
							<Position x="0" y=".2" z="0"/>
							<Position x="0" y="0" z=".2"/>
						</ReferencePositions>
						<Particles>
							<Particle index="0"/>
							<Particle index="1"/>
							<Particle index="3"/>
						</Particles>
					</Force>
				</CollectiveVariable>
				<CollectiveVariable name="rg">
					<Force forceGroup="0" name="RGForce" type="RGForce" version="0">
						<Particles/>
					</Force>
				</CollectiveVariable>
				<CollectiveVariable name="n">
					<Force cutoff="1" energy="exp(-r)" forceGroup="0" method="1" name="CustomNonbondedForce" switchingDistance="-1" type="CustomNonbondedForce" useLongRangeCorrection="0" useSwitchingFunction="0" version="3">
						<PerParticleParameters/>
						<GlobalParameters/>
						<ComputedValues/>
						<EnergyParameterDerivatives/>
						<Particles>
							<Particle/>
							<Particle/>
							<Particle/>
							<Particle/>
						</Particles>
						<Exclusions/>
						<Functions/>
						<InteractionGroups>
							<InteractionGroup>
								<Set1>
									<Particle index="0"/>
								</Set1>
								<Set2>
									<Particle index="1"/>
									<Particle index="2"/>
								</Set2>
							</InteractionGroup>
						</InteractionGroups>
					</Force>
				</CollectiveVariable>
				<CollectiveVariable name="d">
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
								<Particle p="3"/>
							</Group>
						</Groups>
						<Bonds>
							<Bond g1="0" g2="1"/>
						</Bonds>
						<Functions/>
					</Force>
				</CollectiveVariable>
			</CollectiveVariables>
			<Functions/>
		</Force>
		<Force forceGroup="0" k="3" name="OrientationRestraintForce" type="OrientationRestraintForce" version="0">
			<ReferencePositions>
				<Position x="0" y="0" z="0"/>
				<Position x=".2" y="0" z="0"/>
				<Position x="0" y=".2" z="0"/>
				<Position x="0" y="0" z=".2"/>
			</ReferencePositions>
			<Particles/>
		</Force>
	</Forces>
</System>
