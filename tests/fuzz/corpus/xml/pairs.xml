<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
<Particle mass="1"/>
</Particles>
<Constraints/>
<Forces>
<Force cutoff="1" energy="c1*c2/r^6" forceGroup="0" method="2" name="CustomNonbondedForce" switchingDistance="-1" type="CustomNonbondedForce" useLongRangeCorrection="1" useSwitchingFunction="0" version="3">
<PerParticleParameters>
<Parameter name="a"/>
</PerParticleParameters>
<GlobalParameters>
<Parameter default="1" name="g"/>
</GlobalParameters>
<ComputedValues>
<Value expression="g*a" name="c"/>
</ComputedValues>
<EnergyParameterDerivatives/>
<Particles>
<Particle param1="0"/>
<Particle param1="1"/>
<Particle param1="2"/>
</Particles>
<Exclusions>
<Exclusion p1="0" p2="1"/>
</Exclusions>
<Functions/>
<InteractionGroups>
<InteractionGroup>
<Set1>
<Particle index="0"/>
<Particle index="1"/>
</Set1>
<Set2>
<Particle index="1"/>
<Particle index="2"/>
</Set2>
</InteractionGroup>
</InteractionGroups>
</Force>
<Force forceGroup="0" frequency="25" name="MonteCarloAnisotropicBarostat" pressurex="1" pressurey="2" pressurez="3" randomSeed="0" rigidScaling="1" scalex="1" scaley="1" scalez="1" temperature="300" type="MonteCarloAnisotropicBarostat" version="1"/>
</Forces>
</System>
